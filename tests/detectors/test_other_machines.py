"""GPUs that cannot compute, and models that cannot be downloaded. Mocks stand in for both."""

import hashlib
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import torch
import transformers

from iad_cli import IadError
from iad_cli.detectors.hardware import pick_device
from iad_cli.detectors.pretrained import load_pretrained

LOAD = """
import time, transformers
from iad_cli.detectors.pretrained import load_pretrained
time.sleep = lambda seconds: None  # between the client's retries
load_pretrained(transformers.AutoModel, "some/model")
"""


def test_a_gpu_without_kernels_is_passed_over_or_refused(monkeypatch, capsys):
    def fail(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr("torch.accelerator.current_accelerator", lambda **_: torch.device("cuda"))
    monkeypatch.setattr("torch.accelerator.device_count", lambda: 1)
    monkeypatch.setattr("torch.ones", fail)
    assert pick_device.__wrapped__("auto").type == "cpu"
    assert "Models run on the CPU" in capsys.readouterr().err
    with pytest.raises(IadError, match=r"device=cuda is not available.*no kernel image"):
        pick_device.__wrapped__("cuda")


def test_weights_that_are_cut_short_are_named(tiny_dinov2, tmp_path):
    weights = shutil.copytree(tiny_dinov2, tmp_path / "model") / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:5000])
    with pytest.raises(IadError, match="its weights are damaged or cut short"):
        load_pretrained(transformers.AutoModel, str(weights.parent))


@pytest.mark.parametrize(("is_up", "cause"), [(True, "was cut off"), (False, "no connection")])
def test_a_failed_download_names_its_cause(tiny_dinov2, tmp_path, is_up, cause):
    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            file = tiny_dinov2 / self.path.rpartition("/")[2]
            content = file.read_bytes() if file.is_file() else b""
            self.send_response(200 if content else 404)
            self.send_header("X-Repo-Commit", "a" * 40)
            self.send_header("X-Error-Code", "" if content else "EntryNotFound")
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD()[:5000])

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        home = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HUB_CACHE": str(tmp_path)}
        threading.Thread(
            target=hub.serve_forever if is_up else hub.server_close, daemon=True
        ).start()
        ended = subprocess.run(
            [sys.executable, "-c", LOAD], env=os.environ | home, capture_output=True, text=True
        )
        if is_up:
            hub.shutdown()
    assert "IadError: detector.model=some/model cannot be loaded" in ended.stderr
    assert cause in ended.stderr.splitlines()[-1]
