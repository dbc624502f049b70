"""One tiny package for each package manager, served on loopback, and the home folder's files that point there."""

import functools
import hashlib
import io
import json
import tarfile
import threading
import zipfile
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

POM = "<project><modelVersion>4.0.0</modelVersion><groupId>test</groupId>{}<version>1</version></project>"


class Index:
    def __init__(self, folder):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(_Quiet, directory=folder))
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        for name, content in (_python() | _npm(self.url) | _cargo(self.url) | _go() | _maven()).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def settings_for(self, program):
        """Only those of the programs that a line needs are written, so that its other folders are still to be made."""
        url = self.url
        npm = {".npmrc": f"registry={url}/npm/\naudit=false\nfund=false\nupdate-notifier=false\n"}
        mirror = f"<mirror><id>local</id><mirrorOf>*</mirrorOf><url>{url}/maven</url></mirror>"
        return {
            "pip": {".config/pip/pip.conf": f"[global]\nindex-url={url}/simple\ndisable-pip-version-check=true\n"},
            "uv": {".config/uv/uv.toml": f'index-url = "{url}/simple"\npython-downloads = "never"\n'},
            "npm": npm,
            "pnpm": npm,
            "cargo": {
                ".cargo/config.toml": '[source.crates-io]\nreplace-with = "local"\n'
                f'[source.local]\nregistry = "sparse+{url}/cargo/"\n'
            },
            "go": {".config/go/env": f"GOPROXY={url}/go\nGOSUMDB=off\nGOTOOLCHAIN=local\n"},
            "mvn": {".m2/settings.xml": f"<settings><mirrors>{mirror}</mirrors></settings>"},
        }.get(program, {})

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *args):
        pass


def _python():
    info = "tiny-1.dist-info"
    files = {
        "tiny.py": "def main():\n    print('tiny says', 6 * 7)\n",
        f"{info}/METADATA": "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": "[console_scripts]\ntiny = tiny:main\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{name},,\n" for name in [*files, f"{info}/RECORD"])
    return {"simple/tiny/tiny-1-py3-none-any.whl": _zip(files)}  # the folder's listing is the index page


def _npm(url):
    manifest = {"name": "tiny", "version": "1.0.0", "bin": {"tiny": "index.js"}}
    program = "#!/usr/bin/env node\nconsole.log('tiny says', 6 * 7)\n"
    archive = _tar({"package/package.json": json.dumps(manifest), "package/index.js": program})
    version = manifest | {"dist": {"tarball": f"{url}/npm/tiny-1.0.0.tgz", "shasum": hashlib.sha1(archive).hexdigest()}}
    listing = {"name": "tiny", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
    return {"npm/tiny": json.dumps(listing), "npm/tiny-1.0.0.tgz": archive}


def _cargo(url):
    crate = _tar(
        {
            "tiny-1.0.0/Cargo.toml": '[package]\nname = "tiny"\nversion = "1.0.0"\nedition = "2021"\n',
            "tiny-1.0.0/src/lib.rs": "pub const ANSWER: u8 = 6 * 7;\n",
            "tiny-1.0.0/src/main.rs": "fn main() {}\n",
        }
    )
    entry = {"name": "tiny", "vers": "1.0.0", "deps": [], "features": {}, "cksum": hashlib.sha256(crate).hexdigest()}
    return {
        "cargo/config.json": json.dumps({"dl": f"{url}/cargo/crates"}),
        "cargo/ti/ny/tiny": json.dumps(entry),
        "cargo/crates/tiny/1.0.0/download": crate,
    }


def _go():
    name, module = "example.test/tiny", "module example.test/tiny\n\ngo 1.18\n"
    files = {f"{name}@v1.0.0/go.mod": module, f"{name}@v1.0.0/tiny.go": "package tiny\n\nconst Answer = 6 * 7\n"}
    return {
        f"go/{name}/@v/list": "v1.0.0\n",
        f"go/{name}/@v/v1.0.0.info": '{"Version": "v1.0.0"}',
        f"go/{name}/@v/v1.0.0.mod": module,
        f"go/{name}/@v/v1.0.0.zip": _zip(files),
    }


def _maven():
    pom = POM.format("<artifactId>tiny</artifactId><packaging>pom</packaging>")
    path = "maven/test/tiny/1/tiny-1.pom"
    return {path: pom, f"{path}.sha1": hashlib.sha1(pom.encode()).hexdigest()}


def _zip(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return data.getvalue()


def _tar(files):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(text.encode()), 0o755
            archive.addfile(member, io.BytesIO(text.encode()))
    return data.getvalue()
