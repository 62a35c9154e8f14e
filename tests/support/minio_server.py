"""An S3 server, conda-forge's MinIO, on loopback, with all its files in one folder."""

import base64
import http.client
import os
import re
import ssl
import subprocess
from pathlib import Path

from .programs import wait_until
from .servers import free_port

ACCESS_KEY = "tarn-tests"
SECRET_KEY = "open-sesame-42"
BUCKET = "lakes"
KMS_KEY = "lake-key"


def conda_folder(name: str) -> Path:
    script = Path(__file__).resolve().parents[2] / "scripts" / "conda.sh"
    return Path(subprocess.check_output([script, name], text=True).strip())


def without_aws(env: dict[str, str]) -> dict[str, str]:
    """So that nothing reaches the account of whoever runs the tests."""
    return {name: value for name, value in env.items() if not name.startswith("AWS_")}


def make_certificates(folder: Path) -> Path:
    """Makes a private authority and the server's certificate. Returns the authority's."""
    folder.mkdir(parents=True)
    new = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1"
    for rest in (
        "-subj /CN=authority -keyout ca.key -out ca.pem",
        "-subj /CN=server -keyout private.key -out public.crt -CA ca.pem -CAkey ca.key"
        " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ):
        subprocess.run(f"{new} {rest}".split(), cwd=folder, check=True, capture_output=True)
    return folder / "ca.pem"


class Minio:
    """Runs while it is entered, and has one bucket and one KMS key."""

    def __init__(self, folder: Path, *, tls: bool = False, region: str = "us-east-1") -> None:
        self.folder = folder
        self.region = region
        self.port = free_port()
        self.ca_file = make_certificates(folder / "certs") if tls else None
        self.endpoint = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"

    def curl_command(self, service: str = "s3") -> list[str]:
        command = ["curl", "-sS", "--fail-with-body"]
        command += ["--aws-sigv4", f"aws:amz:{self.region}:{service}"]
        command += ["--user", f"{ACCESS_KEY}:{SECRET_KEY}"]
        if service == "s3":
            command += ["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]
        if self.ca_file:
            command += ["--cacert", str(self.ca_file)]
        return command

    def curl(self, path: str, *options: str, service: str = "s3") -> str:
        """The reply to a request that curl signs, which must succeed."""
        command = [*self.curl_command(service), f"{self.endpoint}/{path}", *options]
        return subprocess.check_output(command, text=True)

    def temporary_keys(self) -> dict[str, str | int]:
        """New keys with a token, as a credential_process prints them."""
        reply = self.curl("", "-d", "Action=AssumeRole&Version=2011-06-15", service="sts")
        fields = re.findall(r"<(AccessKeyId|SecretAccessKey|SessionToken|Expiration)>(.*?)<", reply)
        return {"Version": 1, **dict(fields)}

    def variables(self, endpoint: str | None = None) -> dict[str, str]:
        """For Tarn's environment, and for deltalake's storage options."""
        return {
            "AWS_ENDPOINT_URL": endpoint or self.endpoint,
            "AWS_REGION": self.region,
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
            "AWS_ALLOW_HTTP": "true",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def environment(self, cache: Path, endpoint: str | None = None) -> dict[str, str]:
        """All of it, for a command that keeps its copies of objects in `cache`."""
        own = {**self.variables(endpoint), "TARN_CACHE_DIR": str(cache)}
        return without_aws(dict(os.environ)) | own

    def new_lake(self) -> str:
        return f"s3://{BUCKET}/lake-{os.urandom(6).hex()}"

    def __enter__(self) -> "Minio":
        data = self.folder / "data"
        (data / BUCKET).mkdir(parents=True)
        settings = {
            "MINIO_ROOT_USER": ACCESS_KEY,
            "MINIO_ROOT_PASSWORD": SECRET_KEY,
            "MINIO_SITE_REGION": self.region,
            "MINIO_KMS_SECRET_KEY": f"{KMS_KEY}:{base64.b64encode(os.urandom(32)).decode()}",
            "HOME": str(self.folder),
            "MINIO_UPDATE": "off",
            "MINIO_CALLHOME_ENABLE": "off",
            "MINIO_BROWSER": "off",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        command = [conda_folder("minio") / "bin" / "minio", "server", data, "--quiet"]
        command += ["--address", f"127.0.0.1:{self.port}", "--certs-dir", self.folder / "certs"]
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen(
                [str(word) for word in command], env=settings, stdout=log, stderr=log
            )
        try:
            wait_until(lambda: self.process.poll() is not None or self._is_ready())
            assert self.process.poll() is None, (self.folder / "log").read_text()
        except AssertionError:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    def _is_ready(self) -> bool:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=5)
        if self.ca_file:
            trust = ssl.create_default_context(cafile=self.ca_file)
            trust.verify_flags &= ~ssl.VERIFY_X509_STRICT
            connection = http.client.HTTPSConnection(
                "127.0.0.1", self.port, timeout=5, context=trust
            )
        try:
            connection.request("GET", "/minio/health/cluster")
            return connection.getresponse().status == 200
        except OSError:
            return False
        finally:
            connection.close()
