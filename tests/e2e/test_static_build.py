"""What `make static` gives, and what it says when it cannot."""
import json
import re
import shutil

import pytest

from harness import ROOT, Tracer
from harness.files import make
from releases import assert_standalone, listed_libraries, run_make

STATIC = ROOT / "build/static"
# A function of each library, and its source package.
FUNCTIONS = {
    "curl_easy_perform": "curl", "elf_begin": "elfutils", "XML_ParserCreate": "expat",
    "_Unwind_Resume": "gcc-12", "__libc_start_main": "glibc", "bpf_object__load": "libbpf",
    "cap_set_proc": "libcap2", "csv_parse": "libcsv", "event_base_loop": "libevent",
    "seccomp_load": "libseccomp", "llhttp_execute": "llhttp", "unzReadCurrentFile": "minizip",
    "nghttp2_hd_inflate_new": "nghttp2", "SSL_connect": "openssl", "sqlite3_step": "sqlite3",
    "utf8proc_iterate": "utf8proc", "XXH3_64bits": "xxhash", "yajl_parse": "yajl",
    "inflate": "zlib", "ZydisDecoderInit": "zydis", "newterm": "ncurses",
}


@pytest.fixture
def program():
    return make(STATIC / "hooklag")


def test_it_is_small_hardened_and_needs_no_library(rig, program):
    assert_standalone(rig, program, "X86-64")


def test_the_notices_name_every_library_in_it(rig, program):
    notices = make(STATIC / "NOTICES").read_text()
    listed = listed_libraries(notices)
    symbols = rig.run("nm", "--defined-only", STATIC / "hooklag.debug").stdout
    assert [name for name in FUNCTIONS if f" {name}" not in symbols] == []
    assert set(listed) == {*FUNCTIONS.values(), "uthash", "zycore-c"}
    assert listed["openssl"] == rig.run("dpkg-query", "-Wf${source:Version}", "libssl-dev").stdout
    assert listed["curl"] == (ROOT / "build/debian/curl/.version").read_text().strip()
    for text in ("Daniel Stenberg", "Fedor Indutny", "Troy D. Hanson", "To relink",
                 "Version 2.1, February 1999", "Version 2.0, January 2004"):
        assert text in notices


def notices_of(rig, *flags):
    """Links a program that calls liburing, which hooklag does not use."""
    source = rig.write("other.c", "#include <stdio.h>\nvoid io_uring_queue_exit(void *);\n"
                       "int main(void) { io_uring_queue_exit(stdin); }\n")
    rig.run("gcc", "-MD", "-MP", "-static", "-Wl,-Map=map", "-o", "other", source, *flags,
            "-luring", "-lsqlite3", cwd=rig.dir)
    return rig.run(ROOT / "packaging/notices", "map", "other.d", cwd=rig.dir, check=False)


def test_the_notices_follow_the_link(rig):
    assert set(listed_libraries(notices_of(rig).stdout)) == {"gcc-12", "glibc", "liburing"}


def test_the_notices_refuse_an_archive_of_unknown_origin(rig):
    shutil.copy(rig.run("gcc", "-print-file-name=liburing.a").stdout.strip(), rig.dir)
    done = notices_of(rig, "-L.")
    assert done.returncode == 2 and f"origin of {rig.dir}/liburing.a" in done.stderr


@pytest.mark.parametrize("version, message", [
    (None, "build/debian has no sources of"),
    ("0.1-1", "are 0.1-1, but .* is installed"),
])
def test_make_says_when_sources_are_missing_or_outdated(rig, version, message):
    rig.run("cp", "-r", "Makefile", "mk", "packaging", "scripts", rig.dir, cwd=ROOT)
    for name in ("curl", "zydis") if version else ():
        (rig.dir / "build/debian" / name).mkdir(parents=True)
        rig.write(f"build/debian/{name}/.version", version)
    done = run_make(rig, "static", folder=rig.dir, check=False)
    assert done.returncode == 2 and re.search(f"{message}.*\n.*scripts/setup", done.stderr)
    assert not (rig.dir / "build/static").exists()


@pytest.mark.long
def test_its_own_openssl_is_not_taken_for_a_servers(rig, program):
    """One hooklag serves metrics on a port that another examines."""
    def examine(binary, port):
        server = shutil.copy(binary, rig.dir / f"server{port}")
        rig.shop(listen=port + 1000)
        rig.spawn(server, "trace", "--port", port + 1000, "--metrics", f"127.0.0.1:{port}",
                  kind=Tracer).wait_tracing()
        found = rig.run(program, "doctor", "--json", "--port", port, check=False)
        return {(each["tls_file"], each["tls_unreadable"])
                for each in json.loads(found.stdout)["processes"]}
    assert examine(program, 9464) == {(None, None)}
    # What keeps it so is that the program has no symbols.
    assert examine(STATIC / "hooklag.debug", 9465) == {(f"{rig.dir}/server9465", None)}
