"""Sheets and pages that show people what a task did."""
