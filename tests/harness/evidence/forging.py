"""Edits a bundle as a forger would."""

import hashlib
import json
import zipfile

import harness


def packed(files, rehash=False):
    """With `rehash`, as by a forger who also mends the list of hashes."""
    if rehash:
        listed = json.loads(files["bundle.json"])
        listed["files"] = {
            name: hashlib.sha256(files[name]).hexdigest() for name in listed["files"]
        }
        files["bundle.json"] = json.dumps(listed)
    with zipfile.ZipFile("edited.zip", "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return "edited.zip"


def edit(files, name, change):
    change(content := json.loads(files[name]))
    files[name] = json.dumps(content).encode()


def failure(files, rehash=True):
    result = harness.verify(packed(files, rehash))
    assert not result["passed"]
    return "\n".join(result["mismatches"])
