from tests.standin.model import CLIENT_ID, SUBSCRIPTION, guid
from tests.support.commands import invoke

STATE = {"state": {"resource_group": "rg-state", "storage_account": "tfstate001"}}
GROUP = f"{SUBSCRIPTION}/resourceGroups/rg-state"
ACCOUNT = f"{GROUP}/providers/Microsoft.Storage/storageAccounts/tfstate001"


def test_the_account_is_versioned_and_keyless_and_a_second_run_writes_nothing(in_cloud):
    in_cloud.write(STATE)
    in_cloud.cloud.arm.offers.unregistered = {"microsoft.storage"}
    assert "--yes" in invoke("state", "bootstrap", status=1).stderr
    assert in_cloud.writes() == []

    invoke("state", "bootstrap", "--yes")
    store = in_cloud.cloud.store
    assert store.get(ACCOUNT)["properties"]["allowSharedKeyAccess"] is False
    assert store.get(f"{ACCOUNT}/blobServices/default")["properties"]["isVersioningEnabled"]
    (role,) = in_cloud.resources("Microsoft.Authorization/roleAssignments")
    assert role["properties"]["principalId"] == guid(CLIENT_ID)
    assert role["properties"]["scope"].endswith("/containers/tfstate")

    in_cloud.cloud.log.clear()
    invoke("state", "bootstrap", "--yes")
    assert in_cloud.writes() == []


def test_someone_elses_account_keeps_its_settings(in_cloud):
    in_cloud.write(STATE)
    in_cloud.cloud.arm.put(GROUP, {"location": "eastus"})
    in_cloud.cloud.arm.put(ACCOUNT, {"location": "eastus", "sku": {"name": "Standard_GRS"}})
    in_cloud.fault("roleAssignments", status=403)
    warnings = invoke("state", "bootstrap", "--yes").stderr
    assert all(words in warnings for words in ("shared keys", "versions", "may not assign"))
    assert all("/containers/" in write["target"] for write in in_cloud.writes())
