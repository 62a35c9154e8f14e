"""Branches and plans over a lake in a bucket that refuses every write."""

from support import s3_proxy
from support.shop import TENFOLD, build, check_out, pay, totals


def test_a_branch_and_a_plan_only_read_the_bucket(project, lake, proxy):
    build(project, lake=lake)
    pay(project, "4,Lima,1")
    project.run("load")
    other = check_out(project, lake=lake)
    other.file("steps/staging.sql", TENFOLD)
    proxy.requests.clear()
    denied = s3_proxy.error(403, "AccessDenied")
    proxy.fault = lambda method, _: None if method in ("GET", "HEAD") else denied

    assert [(model["added"], model["changed"]) for model in other.json("plan")] == [(0, 3), (0, 2)]
    other.env["TARN_BRANCH"] = "idea"
    other.write("payments", "merge", [{"id": 1, "city": "Oslo", "amount": 3}])
    other.tarn("run")
    assert totals(other) == {"Oslo": "50", "Rome": "40", "Lima": "10"}
    assert [row["change"] for row in other.json("diff", "payments")] == ["changed"]
    assert {method for method, _ in proxy.requests} <= {"GET", "HEAD"}
