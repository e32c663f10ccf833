"""az:// against Azurite on loopback. KLOGQ names the binary, and KLOGQ_AZURITE `azurite-blob`."""

import base64
import os
import re
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from azure.storage.blob import BlobServiceClient, generate_container_sas

ROOT = Path(__file__).parents[2]
FLEET = ROOT / "fixtures/fleet"
ACCOUNT, KEY = "madeup", base64.b64encode(b"a made-up key").decode()
CAUSES = "SELECT run, cause FROM findings WHERE role = 'cause'"


@pytest.fixture(scope="module")
def endpoint():
    command = [os.environ["KLOGQ_AZURITE"], "--blobHost=127.0.0.1", "--blobPort=0", "--silent"]
    command += ["--inMemoryPersistence", "--skipApiVersionCheck", "--disableTelemetry"]
    environment = {**os.environ, "AZURITE_ACCOUNTS": f"{ACCOUNT}:{KEY}"}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            ready = next(line for line in server.stdout if "listens on" in line)
            url = f"{re.search(r'http://[0-9.:]+', ready)[0]}/{ACCOUNT}"
            client = BlobServiceClient(url, {"account_name": ACCOUNT, "account_key": KEY})
            for name, access in (("logs", None), ("open", "container")):
                container = client.create_container(name, public_access=access)
                for log in FLEET.iterdir():
                    container.upload_blob(f"job=a b/{log.name}", log.read_bytes())
            client.get_container_client("logs").upload_blob("odd//a.log", b"text")
            yield url
        finally:
            server.kill()


def klogq(environment, *arguments):
    command = [os.environ["KLOGQ"], *map(str, arguments), "--format=csv"]
    # Should the client ever ask for a managed identity, it must stay on loopback.
    environment = {"IDENTITY_ENDPOINT": "http://127.0.0.1:1", **environment}
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def account(endpoint, **more):
    return {"AZURE_STORAGE_ENDPOINT": endpoint, "AZURE_STORAGE_ACCOUNT": ACCOUNT, **more}


def test_every_kind_of_credential_reads_a_container(endpoint):
    expiry = datetime.now(UTC) + timedelta(hours=1)
    sas = generate_container_sas(ACCOUNT, "logs", KEY, permission="rl", expiry=expiry)
    strings = [f"AccountName={ACCOUNT};AccountKey={KEY}", f"SharedAccessSignature={sas}"]
    for environment in [
        account(endpoint, AZURE_STORAGE_KEY=KEY),
        account(endpoint, AZURE_STORAGE_SAS_TOKEN=sas),
        *({"AZURE_STORAGE_CONNECTION_STRING": f"BlobEndpoint={endpoint};{s}"} for s in strings),
    ]:
        done = klogq(environment, "query", CAUSES, "az://logs/job=*")
        assert done.stdout == "run,cause\naz://logs/job=a b,etcd-slow\n", done.stderr


def test_without_credentials_only_a_public_container_is_read(endpoint):
    count = "SELECT count(*) AS n FROM lines"
    for url, records in (("az://open", 33), ("az://open/job=a b/etcd.log", 9)):
        assert klogq(account(endpoint), "query", count, url).stdout == f"n\n{records}\n"
    assert "access denied" in klogq(account(endpoint), "query", count, "az://logs").stderr
    wrong = base64.b64encode(b"another key").decode()
    denied = klogq(account(endpoint, AZURE_STORAGE_KEY=wrong), "query", count, "az://logs")
    assert denied.returncode == 1 and "access denied" in denied.stderr
    assert wrong not in denied.stderr


def test_a_key_with_an_empty_part_is_named(endpoint):
    done = klogq(account(endpoint, AZURE_STORAGE_KEY=KEY), "query", CAUSES, "az://logs")
    assert done.returncode == 3 and "az://logs/odd//a.log: not read" in done.stderr
    assert "etcd-slow" in done.stdout


def test_an_export_goes_to_a_container_and_back(endpoint):
    environment = account(endpoint, AZURE_STORAGE_KEY=KEY)
    assert klogq(environment, "export", FLEET, "--to", "az://open/tables").returncode == 0
    done = klogq(environment, "query", "SELECT count(*) AS n FROM traces", "az://open/tables")
    assert done.stdout == "n\n3\n", done.stderr
