"""`Idempotency-Key` makes submitting safe to repeat."""

from concurrent.futures import ThreadPoolExecutor

from tests.e2e.harness import probe, refusal, unique


def test_a_repeat_gets_the_same_job_and_other_json_is_refused(server):
    headers = {"Idempotency-Key": unique()}
    first = server.post("/v1/jobs", probe({"return": 1}), headers=headers)
    assert first.status == 201
    job = server.finish(first.json())

    respelt = b'{ "input": {"return": 1},\n "type": "pr\\u006fbe" }'
    other_key = server.create_key("write")
    again = server.request("POST", "/v1/jobs", body=respelt, headers=headers, key=other_key)
    assert (again.status, again.json()) == (200, job)

    different = server.post("/v1/jobs", probe({"return": True}), headers=headers)
    assert "Idempotency-Key" in refusal(different, 422)
    assert len(server.journal(job)) == 1


def test_20_parallel_posts_with_one_key_make_one_job(server):
    headers = {"Idempotency-Key": unique()}
    with ThreadPoolExecutor(20) as pool:
        posts = [pool.submit(server.post, "/v1/jobs", probe(), headers=headers) for _ in range(20)]
    replies = [post.result() for post in posts]
    assert sorted(reply.status for reply in replies) == [200] * 19 + [201]
    assert len({reply.json()["id"] for reply in replies}) == 1
    assert len(server.journal(server.finish(replies[0].json()))) == 1


def test_without_a_key_each_post_is_a_job(sqlite):
    first, second = sqlite.run(probe()), sqlite.run(probe())
    assert first["id"] != second["id"]
    assert len({sqlite.journal(it)[0]["idempotency_key"] for it in (first, second)}) == 2


def test_a_dry_run_does_not_spend_the_key(sqlite):
    headers = {"Idempotency-Key": unique()}
    assert sqlite.post("/v1/jobs?dry_run=true", probe({}), headers=headers).status == 200
    assert sqlite.post("/v1/jobs", probe(), headers=headers).status == 201


def test_keys_that_look_alike_are_different_keys(sqlite):
    base = unique()
    keys = [base, base.upper() + "A", base + "a", base + "#/ ?", base + "é", base + "è"]
    replies = [sqlite.post("/v1/jobs", probe(), headers={"Idempotency-Key": it}) for it in keys]
    assert [reply.status for reply in replies] == [201] * len(keys)
