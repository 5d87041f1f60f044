"""A typo in a value whose fields Taskmill knows is refused when the job is submitted."""

import pytest

from taskmill.client import Invalid
from taskmill.testing import run_job


def run(**step):
    first = {"type": "echo", "input": {"tpye": 1}}
    return run_job({"steps": {"a": first, "b": {"type": "echo", **step}}, "result": "b"})


@pytest.mark.parametrize(
    ("reference", "reason"),
    [
        ({"expr": "$errors.a.tpye"}, 'An error has no field "tpye". Did you mean "type"?'),
        ({"expr": "$exists($errors.a.tpye)"}, '"tpye"'),
        ({"expr": "$errors.a.traceback ?? 1"}, "It has code, message, type."),
        ({"expr": "$errors.a[tpye = 'X'].code"}, '"tpye"'),
        ({"expr": "$errors.a[type = 'X'].cdoe"}, '"cdoe"'),
        ({"expr": "$errors.a.{'why': mesage}"}, '"mesage"'),
        ({"expr": "$errors.a.(type & mesage)"}, '"mesage"'),
        ({"expr": "$map([1], function($n) { $errors.a.tpye })"}, '"tpye"'),
        ({"expr": "$errors.a.type.name"}, '"type" is no object'),
        ({"expr": "$context[jbo_id]"}, '$context has no field "jbo_id"'),
        ({"expr": "$context.name.first"}, '"name" is no object'),
        ({"step": "a", "of": "error", "path": "/tpye", "default": 1}, 'Did you mean "type"?'),
        ({"step": "a", "of": "error", "path": "/message/0"}, '"message" is no object'),
        ({"step": "a", "of": "status", "path": "/code"}, 'A status has no field "code"'),
    ],
)
def test_a_field_that_cannot_exist_is_refused(reference, reason):
    with pytest.raises(Invalid) as refusal:
        run(input_from={"": reference})
    assert "steps.b.input_from: " in refusal.value.detail
    assert reason in refusal.value.detail


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("$steps.a.tpye", 1),
        ("$errors.a.type ?? $steps.a.tpye", 1),
        ("($errors := {'a': {'tpye': 2}}; $errors.a.tpye)", 2),
        ("$context.{'own': 3}.own", 3),
        ("$context.($steps.a.tpye)", 1),
        ("$context{'own': 4}.own", 4),
        ("$steps.a.($context@$c.tpye)", 1),
    ],
)
def test_the_same_name_in_a_value_of_the_users_is_let_through(text, expected):
    assert run(input_from={"": {"expr": text}}).result == expected


@pytest.mark.parametrize(
    ("test", "reason"),
    [({"equals": "handler_eror"}, '"handler_error"?'), ({"in": [None, "KeyError"]}, "/type")],
)
def test_a_code_that_no_error_has_is_refused(test, reason):
    with pytest.raises(Invalid, match="is no code of an error") as refusal:
        run(**{"if": {"step": "a", "of": "error", "path": "/code", **test}})
    assert reason in refusal.value.detail


@pytest.mark.parametrize("given", ["iVBORw==", "a*b!"])
def test_base64_that_holds_no_text_fails_its_step_and_drops_no_field(given):
    job = run(input_from={"": {"expr": f"{{'text': $base64decode('{given}')}}"}})
    assert "$base64decode needs" in job.error.message
