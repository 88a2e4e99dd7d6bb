import socket
import time
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import psutil

from perfdocs.site.watching import watch_inputs
from support.sandbox import eventually, tree_bytes


def test_a_preview_rebuilds_once_for_a_change_and_outlives_an_error(project, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "--port" in project("serve", "--port", port, status=2).err
    # Set aside and moved back at once, since a busy machine can pause an import for long enough to rebuild.
    project.add_run("v1", gpus=16, seconds=7.25)
    (stored,) = (path.parent.parent for path in project.root.glob("results/v1/*/*/run.json"))
    aside = stored.rename(tmp_path / "aside")
    project.add_run("v1")
    project.add_run("pr-1")
    docs, terminal = tree_bytes(project.root / "docs"), tmp_path / "terminal"

    def page():
        return (
            build_opener(ProxyHandler({}))
            .open(f"http://127.0.0.1:{port}/performance/training/")
            .read()
            .decode()
        )

    def settles_after(rebuilds):
        eventually(lambda: terminal.read_text().count("Reloading browsers") >= rebuilds)
        # Long enough for the watcher to poll several times more.
        time.sleep(2)
        return terminal.read_text().count("Detected file changes") == rebuilds

    with terminal.open("w") as stream:
        server = project.start("serve", "--port", port, stdout=stream)
    try:
        eventually(lambda: "Serving on" in terminal.read_text())
        listening = [
            one.laddr.ip for one in psutil.Process(server.pid).net_connections() if one.status == "LISTEN"
        ]
        assert listening == ["127.0.0.1"]
        assert "7.25" not in page()
        aside.rename(stored)
        assert settles_after(1)
        assert "7.25" in page()
        assert ">pr-1<" in page()
        project.write("templates/summary.md.j2", "{{ titel }}")
        assert settles_after(2)
        assert "templates/summary.md.j2:1" in terminal.read_text()
        assert "7.25" in page()
        project.write("templates/summary.md.j2", "# Mended {{ title }}")
        assert settles_after(3)
        project.write("perfdocs.yml", {"pages": {"training": {"title": "and renamed"}}})
        assert settles_after(4)
        assert "Mended and renamed" in page()
        project.write("recipes/own.yaml", "job: {colour: red}")
        assert settles_after(5)
        assert "recipes/own.yaml:1" in terminal.read_text()
    finally:
        server.terminate()
        server.wait(30)
    assert (server.returncode, "Traceback" in terminal.read_text()) == (0, False)
    assert tree_bytes(project.root / "docs") == docs


def test_a_linked_release_and_a_plug_in_are_watched(project, tmp_path):
    (tmp_path / "disk").mkdir()
    (project.root / "results/v1").symlink_to(tmp_path / "disk")
    project.write("perfdocs.yml", {"plugins": ["mine.py"]})
    with watch_inputs(project.root) as signal:
        for name in ("results/v1/notes.yml", "mine.py"):
            before = signal.stat().st_mtime_ns
            project.write(name, "# Edited.")
            assert eventually(lambda then=before: signal.stat().st_mtime_ns > then, 20)


def test_a_preview_shows_an_error_from_its_start_and_outlives_a_stash_and_a_slip(project, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    project.commit()
    project.add_run("v1")
    project.write("templates/summary.md.j2", "{{ titel }}")

    def page():
        try:
            return (
                build_opener(ProxyHandler({}))
                .open(f"http://127.0.0.1:{port}/performance/training/")
                .read()
                .decode()
            )
        except HTTPError as answer:
            return answer.read().decode()

    with (terminal := tmp_path / "terminal").open("w") as stream:
        server = project.start("serve", "--port", port, stdout=stream)
    try:
        eventually(lambda: "Serving on" in terminal.read_text())
        assert "templates/summary.md.j2:1" in page()
        project.git("stash", "-u")
        eventually(lambda: "summary.md.j2" not in page())
        project.git("stash", "pop")
        eventually(lambda: "summary.md.j2" in page())
        project.write("templates/summary.md.j2", "# Mended")
        eventually(lambda: "Mended" in page())
        project.write("mkdocs.yml", "site_name: [")
        eventually(lambda: "parsing the configuration" in terminal.read_text())
        assert "Mended" in page()
    finally:
        server.terminate()
        server.wait(30)
    assert "Traceback" not in terminal.read_text()
