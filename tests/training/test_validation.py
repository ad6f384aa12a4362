from polcli.training import validation
from polcli.training.recipe import Recipe
from polcli.training.validation import Allowance


def test_a_few_steps_validate_on_few_pictures_and_many_on_all():
    counts = [len(list(Allowance(Recipe(steps=steps, batch=1))(range(64)))) for steps in (2, 50, 5000)]
    assert counts == [2, 10, 64]


def test_validation_stops_at_its_share_of_the_minutes_and_then_keeps_to_those_pictures(monkeypatch):
    now = 0
    monkeypatch.setattr(validation.time, "monotonic", lambda: now)
    allowance, taken = Allowance(Recipe(minutes=10, validations=5)), []
    for index in allowance(range(64)):
        now += 5
        taken.append(index)
    assert taken == [0, 1, 2, 3] == list(allowance(range(64)))
