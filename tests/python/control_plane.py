"""A real kube-apiserver and etcd on loopback, and a stand-in for the kubelet's log endpoint.

KLOGQ_KUBERNETES_BIN names the directory with kube-apiserver, etcd and kubectl. Every program gets
an environment and a kubeconfig of its own, so none sees the machine's.
"""

import contextlib
import http.server
import json
import os
import socket
import ssl
import subprocess
import threading
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import parse_qs, urlparse

HOST = "127.0.0.1"


def free_port():
    with socket.create_server((HOST, 0)) as server:
        return server.getsockname()[1]


def stamp(seconds):
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S.%f000Z")


@dataclass
class Container:
    """The lines of each instance of a container, oldest first, each with its stamp."""

    name: str
    instances: list = field(default_factory=lambda: [[]])
    is_waiting: bool = False
    is_broken: bool = False

    def log(self, message, age=0):
        moment = time.time() - age
        header = datetime.fromtimestamp(moment, UTC).strftime("I%m%d %H:%M:%S.%f")
        self.write(f"{header}       1 a.go:1] {message}", moment)

    def write(self, line, moment):
        self.instances[-1].append(f"{stamp(moment)} {line}\n")

    def status(self):
        count = len(self.instances)
        ids = [f"containerd://{self.name}-{id(lines)}" for lines in self.instances]
        status = {"name": self.name, "image": "i", "imageID": "i", "ready": True}
        status |= {"restartCount": count - 1, "containerID": ids[-1]}
        status["state"] = {"waiting": {}} if self.is_waiting else {"running": {}}
        if self.is_waiting or count > 1:
            last = ids[-1 if self.is_waiting else -2]
            status["lastState"] = {"terminated": {"exitCode": 1, "containerID": last}}
        return status


class Kubelet(http.server.BaseHTTPRequestHandler):
    """Serves /containerLogs/NAMESPACE/POD/CONTAINER."""

    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def refuse(self, message):
        self.send_response(400)
        self.send_header("Content-Length", str(len(message)))
        self.end_headers()
        self.wfile.write(message.encode())

    def do_GET(self):
        url = urlparse(self.path)
        options = {key: value for key, (value,) in parse_qs(url.query).items()}
        container = self.server.containers[url.path.split("/")[3]]
        if container.is_broken:
            return self.send_error(500)
        # While a container waits to be restarted, both ways of asking give its last instance.
        is_previous = "previous" in options and not container.is_waiting
        if is_previous and len(container.instances) == 1:
            return self.refuse(f'previous terminated container "{container.name}" not found')
        lines = container.instances[-2 if is_previous else -1]
        since = options.get("sinceTime", "").rstrip("Z")
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        sent = 0
        with contextlib.suppress(OSError):
            while True:
                is_running = container.instances[-1] is lines and not container.is_waiting
                new = lines[sent:]
                sent += len(new)
                if text := "".join(line for line in new if line >= since).encode():
                    self.wfile.write(b"%x\r\n%s\r\n" % (len(text), text))
                if "follow" not in options or not is_running:
                    break
                time.sleep(0.02)
            self.wfile.write(b"0\r\n\r\n")


class ControlPlane:
    def __init__(self, directory, stack, apiserver_flags=()):
        self.directory, self.stack, self.apiserver_flags = directory, stack, apiserver_flags
        self.bin = Path(os.environ["KLOGQ_KUBERNETES_BIN"])
        self.environment = {
            "PATH": str(self.bin),
            "HOME": str(directory),
            "KUBECONFIG": str(directory / "kubeconfig"),
        }
        self.port, self.etcd = free_port(), f"http://{HOST}:{free_port()}"
        self.write_credentials()
        peer = f"http://{HOST}:{free_port()}"
        self.start(
            "etcd", f"--data-dir={directory / 'etcd'}", "--unsafe-no-fsync",
            f"--listen-client-urls={self.etcd}", f"--advertise-client-urls={self.etcd}",
            f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
        )  # fmt: skip
        self.start_apiserver()
        self.start_kubelet()

    def write_credentials(self):
        self.cert, self.key = self.directory / "tls.crt", self.directory / "tls.key"
        request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test"]
        request += ["-addext", f"subjectAltName=IP:{HOST}", "-keyout", self.key, "-out", self.cert]
        subprocess.run(request, check=True, capture_output=True)
        users = {"admin": "system:masters", "nobody": "people", "porter": "people"}
        tokens = "".join(f"token-{user},{user},{user},{group}\n" for user, group in users.items())
        (self.directory / "tokens.csv").write_text(tokens)
        server = {"server": f"https://{HOST}:{self.port}", "certificate-authority": str(self.cert)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "admin",
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": user, "user": {"token": f"token-{user}"}} for user in users],
            "contexts": [{"name": u, "context": {"cluster": "test", "user": u}} for u in users],
        }
        (self.directory / "kubeconfig").write_text(json.dumps(config))

    def start(self, program, *flags):
        with (self.directory / f"{program}.log").open("a") as log:
            command = [self.bin / program, *flags]
            process = subprocess.Popen(command, stderr=log, env=self.environment)
        self.stack.callback(process.wait)
        self.stack.callback(process.kill)
        return process

    def start_apiserver(self):
        self.apiserver = self.start(
            "kube-apiserver", f"--etcd-servers={self.etcd}", f"--secure-port={self.port}",
            f"--bind-address={HOST}", f"--advertise-address={HOST}",
            "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/24",
            f"--tls-cert-file={self.cert}", f"--tls-private-key-file={self.key}",
            f"--token-auth-file={self.directory / 'tokens.csv'}", "--authorization-mode=RBAC",
            f"--service-account-key-file={self.key}", "--service-account-issuer=test",
            f"--service-account-signing-key-file={self.key}",
            "--disable-admission-plugins=ServiceAccount",
            "--kubelet-preferred-address-types=InternalIP", *self.apiserver_flags,
        )  # fmt: skip
        for _ in range(240):
            with contextlib.suppress(subprocess.CalledProcessError):
                return self.kubectl("get", "--raw=/readyz")
            time.sleep(0.5)
        raise TimeoutError((self.directory / "kube-apiserver.log").read_text())

    def start_kubelet(self):
        server = http.server.ThreadingHTTPServer((HOST, 0), Kubelet)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self.cert, self.key)
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.containers = self.containers = {}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.stack.callback(server.shutdown)
        status = {
            "addresses": [{"type": "InternalIP", "address": HOST}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": server.server_port}},
        }
        self.create({"kind": "Node", "metadata": {"name": "cp"}, "status": status})

    def kubectl(self, *arguments, stdin=None):
        command = [self.bin / "kubectl", *arguments]
        options = {"env": self.environment, "capture_output": True, "text": True}
        return subprocess.run(command, input=stdin, check=True, **options).stdout

    def create(self, manifest):
        text = json.dumps({"apiVersion": "v1"} | manifest)
        self.kubectl("create", "--validate=false", "--filename=-", stdin=text)

    def add_pod(self, name, tier="control-plane"):
        """Adds the pod NAME-cp, as kubeadm would, and returns its container."""
        metadata = {"name": f"{name}-cp", "namespace": "kube-system", "labels": {"tier": tier}}
        spec = {"nodeName": "cp", "containers": [{"name": name, "image": "i"}]}
        container = self.containers[metadata["name"]] = Container(name)
        self.create({"kind": "Pod", "metadata": metadata, "spec": spec})
        self.report(container)
        return container

    def report(self, container):
        """Sets the pod's status, as the kubelet does when a container starts or ends."""
        patch = [{"op": "add", "path": "/status/containerStatuses", "value": [container.status()]}]
        self.kubectl(
            "patch", "pod", f"{container.name}-cp", "--namespace=kube-system",
            "--subresource=status", "--type=json", f"--patch={json.dumps(patch)}",
        )  # fmt: skip

    def restart(self, container):
        container.instances.append([])
        self.report(container)

    def remove_pods(self):
        self.kubectl("delete", "pods", "--all", "--namespace=kube-system", "--force")
