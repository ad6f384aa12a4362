"""Denoise a picture from Python: python examples/denoise.py examples/noisy.png clean.png"""

import sys

from PIL import Image

import polcli

source, output = sys.argv[1:]
polcli.apply(Image.open(source), "denoise").save(output)
