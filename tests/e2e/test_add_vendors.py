"""`tarn add` with a vendor's name."""

import re

import pytest
from support.vendors.airtable import Airtable
from support.vendors.base import TOKEN
from support.vendors.hubspot import HubSpot
from support.vendors.salesforce import Salesforce
from support.vendors.stripe import Stripe


def variables_in(told):
    return re.findall(r"^  (\w+): ", told, re.M)


@pytest.mark.parametrize(
    ("vendor", "variable"),
    [(Stripe, "STRIPE_KEY"), (HubSpot, "HUBSPOT_TOKEN"), (Airtable, "AIRTABLE_TOKEN")],
)
def test_the_credential_that_it_asks_for_is_all_that_is_missing(project, vendor, variable):
    project.env.pop(variable, None)
    assert variables_in(project.tarn("add", vendor.kind).stdout) == [variable]
    with vendor() as api:
        with (project.path / "connectors" / f"{vendor.kind}.yaml").open("a") as connector:
            connector.write(f"  base_url: {api.url}\n  rate_limit: 1000/s\n")
        assert f"{variable} is not set" in project.fails("run", status=None)
        assert not api.requests
        project.file(".env", f"{variable}={TOKEN}\n")
        project.tarn("check", "--connect")
        assert {request.headers["Authorization"] for request in api.requests} == {f"Bearer {TOKEN}"}


def test_salesforce_is_loaded_under_another_name(project):
    with Salesforce() as org:
        for name in ("Account", "Contact", "Opportunity", "Lead"):
            org.add_object(name, {})
        values = {"MY_CRM_URL": org.url, "MY_CRM_ID": "tarn", "MY_CRM_SECRET": TOKEN}
        project.env |= values
        told = project.tarn("add", "Salesforce", "--as", "my-crm", "--run").stdout
    assert variables_in(told) == list(values)
    assert [dataset["id"].lower() for dataset in project.json("datasets")] == [
        f"my_crm.{name}" for name in ("account", "contact", "opportunity")
    ]


def test_a_folder_of_that_name_comes_first_and_the_flags_of_files_are_refused(project):
    assert "applies only to files" in project.fails("add", "hubspot", "--sheet", "a", status=2)
    project.file("stripe/payouts.csv", "id\n1\n")
    project.tarn("add", "stripe", "--as", "t", "--run")
    assert project.rows("t") == [{"id": 1}]
