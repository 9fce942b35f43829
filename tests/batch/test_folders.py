import itertools
import multiprocessing
import os
import threading

import pytest

from bayesrestore.batch.folders import claim, open_output
from bayesrestore.batch.manifest import MANIFEST_NAME, Manifest
from bayesrestore.errors import InputError, RecipeError


def publish(output, text, files=("one", "two")):
    with open_output(output), claim(output, "a") as slot:
        staging = slot.stage()
        for name in files:
            (staging / name).write_text(text)
        slot.publish(Manifest(fingerprints=[text]))


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def content(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.name != MANIFEST_NAME}


def test_replacing_a_result_keeps_the_files_that_the_user_added(tmp_path):
    publish(tmp_path, "old")
    (tmp_path / "a" / "notes").write_text("mine")
    (tmp_path / "a" / "three").write_text("mine")
    publish(tmp_path, "new", files=("one", "three"))
    wanted = {"one": "new", "three": "new", "notes": "mine", "kept_three": "mine"}
    assert content(tmp_path / "a") == wanted and names_in(tmp_path) == ["a"]


def test_a_folder_that_is_no_result_is_never_replaced(tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "a" / "report.json").write_text("mine")
    with pytest.raises(InputError, match="never replaced"):
        publish(tmp_path, "new")
    assert content(tmp_path / "a") == {"report.json": "mine"} and names_in(tmp_path) == ["a"]


def test_an_output_that_is_a_file_is_refused(tmp_path):
    (tmp_path / "out").touch()
    with pytest.raises(RecipeError, match="takes a folder"):
        publish(tmp_path / "out", "new")


def test_a_file_in_the_place_of_the_workspace_is_an_error_and_not_a_wait(tmp_path):
    (tmp_path / ".bayesrestore").touch()
    with pytest.raises(FileExistsError):
        publish(tmp_path, "new")


def publish_and_die(output, fatal_call):
    calls = itertools.count()

    def deadly(function):
        return lambda *a, **k: os._exit(9) if next(calls) == fatal_call else function(*a, **k)

    for name in ("rename", "unlink", "rmdir", "mkdir"):
        setattr(os, name, deadly(getattr(os, name)))
    publish(output, "new")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_kill_at_any_step_leaves_the_old_result_or_the_new(tmp_path):
    seen = set()
    for fatal_call in itertools.count():
        output = tmp_path / str(fatal_call)
        publish(output, "old")
        (output / "a" / "notes").write_text("mine")
        process = multiprocessing.get_context("fork").Process(
            target=publish_and_die, args=(output, fatal_call)
        )
        process.start()
        process.join()
        if (output / "a").exists():
            assert content(output / "a")["one"] == content(output / "a")["two"]
        with open_output(output):
            found = content(output / "a")
        assert found == {"one": found["one"], "two": found["one"], "notes": "mine"}
        assert names_in(output) == ["a"]
        seen.add(found["one"])
        if process.exitcode == 0:
            break
    assert seen == {"old", "new"}


def test_two_runs_take_turns_and_leave_each_other_alone(tmp_path):
    with open_output(tmp_path), claim(tmp_path, "a") as slot:
        (slot.stage() / "one").write_text("first")
        second = threading.Thread(target=publish, args=(tmp_path, "second"))
        second.start()
        second.join(0.2)
        assert second.is_alive()
        slot.publish(Manifest(fingerprints=[]))
        assert content(tmp_path / "a") == {"one": "first"}
    second.join()
    assert content(tmp_path / "a") == {"one": "second", "two": "second"}
    assert names_in(tmp_path) == ["a"]
