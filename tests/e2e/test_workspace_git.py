"""Git works inside, and leaves nothing that the host's git would run."""
import pytest

from checks import CANARY, FAILURE
from workspace_checks import assert_guarded, let_files_age, warnings_of
from world.repositories import EMAIL, NAME, make_repository, snapshot

COMMIT_AND_REBASE = """
    git branch base; echo one >one; git add -A; git commit -qm one
    git switch -q base; echo two >two; git add -A; git commit -qm two
    git rebase -q -"""


def assert_git_works(box, user, cwd="."):
    box.output("sh", "-ec", COMMIT_AND_REBASE)
    assert user.run("git", "log", "--format=%s %an %ae", cwd=cwd).splitlines() == [
        f"{subject} {NAME} {EMAIL}" for subject in ("two", "one", "first")]
    assert user.run("git", "status", "--porcelain", cwd=cwd) == ""


def add_submodule(user):
    source = make_repository(user, "~/library")
    user.run("git", "submodule", "-q", "add", source, "vendor/library")


def test_add_commit_and_rebase_work_as_the_user(exeat, user):
    make_repository(user)
    box = exeat.sandbox()
    assert_git_works(box, user)
    assert warnings_of(box) == set()


def test_only_the_name_and_address_come_from_the_hosts_configuration(exeat, user):
    make_repository(user)
    user.write("~/.gitconfig", f"""
        [include] path = .config/me
        [includeIf "gitdir:~/project/"] path = ~/work
        [includeIf "gitdir:~/other/"] path = ~/other-work
        [github] token = {CANARY}""")
    user.write("~/.config/me", "[user]\nname = Ada\nemail = home@example.test\nsigningkey = key")
    user.write("~/work", "[user]\nemail = work@example.test")
    user.write("~/other-work", "[user]\nemail = other@example.test")
    box = exeat.sandbox()
    box.output("git", "config", "--global", "core.editor", "ed")
    assert box.output("git", "config", "--global", "--list").split() == [
        "user.name=Ada", "user.email=work@example.test", "core.editor=ed"]
    assert "editor" not in user.path("~/.gitconfig").read_text()


def test_hooks_and_configuration_cannot_be_changed_or_moved(exeat, user):
    make_repository(user)
    add_submodule(user)
    user.run("git", "worktree", "add", "-q", "trees/side")
    for path in (".git/info/attributes", ".git/config.worktree", "scripts/hook",
                 ".git/worktrees/side/config.worktree"):
        user.write(path, "")
    user.symlink(".git/hooks/pre-commit", "../../scripts/hook")
    box = exeat.sandbox()
    assert_guarded(
        box, user, ".git/config", ".git/config.worktree", ".git/hooks/update.sample",
        ".git/info/attributes", "scripts/hook", ".git/modules/vendor/library/config",
        ".git/modules/vendor/library/hooks/update.sample", "vendor/library/.git", "trees/side/.git",
        *(f".git/worktrees/side/{name}" for name in ("gitdir", "commondir", "config.worktree")))
    with pytest.raises(OSError):
        box.write(".git/hooks/post-index-change", "")


def test_what_the_configuration_names_is_guarded_too(exeat, user):
    make_repository(user)
    user.write("team/git", "[core]\nhooksPath = tools/hooks\n[filter \"x\"]\nclean = sh clean %f")
    for path in ("tools/hooks/pre-push", "clean", "monitor"):
        user.write(path, "")
    user.run("git", "config", "includeIf.onbranch:other.path", "../team/git")
    user.run("git", "config", "include.path", "../not-yet")
    user.run("git", "config", "--global", "core.fsmonitor", "./monitor")
    box = exeat.sandbox()
    assert_guarded(box, user, "team/git", "tools/hooks/pre-push", "clean", "monitor")
    box.write("not-yet", "")
    assert warnings_of(box) == {("executed-file", str(user.path("not-yet")))}


def test_hooks_kept_at_the_top_of_the_tree_are_guarded_by_name(exeat, user):
    make_repository(user, ".", "pre-push")
    user.run("git", "config", "core.hooksPath", ".")
    box = exeat.sandbox()
    assert_guarded(box, user, "pre-push")
    box.output("touch", "harmless", "post-merge")
    assert warnings_of(box) == {("executed-file", str(user.path("post-merge")))}


@pytest.mark.parametrize("closed", [False, True])
def test_a_new_commondir_is_moved_aside(exeat, user, closed):
    make_repository(user)
    box = exeat.sandbox()
    box.output("sh", "-ec", f"""
        cp -r .git planted; git config -f planted/config core.fsmonitor 'touch marker; false'
        echo ../planted >.git/new; mv .git/new .git/commondir; {'chmod 500 .git' * closed}""")
    box.log.find("policy", warning="commondir-moved")
    user.run("git", "status")
    assert not user.path("marker").exists()
    assert ("new-repository", str(user.path("planted"))) in warnings_of(box)
    user.path(".git").chmod(0o755)
    next(user.path(".git").glob("commondir.moved-*")).rename(user.path(".git/commondir"))
    user.run("git", "status")
    assert user.path("marker").exists()
    assert warnings_of(exeat.sandbox()) == {("commondir-found", str(user.path(".git/commondir")))}


def test_new_repositories_work_and_are_named(exeat, user):
    make_repository(user)
    make_repository(user, "old")
    make_repository(user, "edited")
    let_files_age()
    box = exeat.sandbox()
    box.output("sh", "-ec", """
        git init -q new; git -C new commit -qm first --allow-empty; git init -q --bare a/bare
        mkdir pointed; echo 'gitdir: ../a/bare' >pointed/.git
        git init -q node_modules/package; touch node_modules/package/.envrc
        git init -q --bare .git/modules/planted
        git -C old commit -qm second --allow-empty; git -C edited config core.pager less""")
    assert warnings_of(box) == {("new-repository", str(user.path(path))) for path in (
        "new/.git", "a/bare", "pointed/.git", "edited/.git", "node_modules/package/.git",
        ".git/modules/planted")}


def test_a_repository_deep_among_packages_is_named_once_git_would_enter_it(exeat, user):
    make_repository(user)
    planted = user.mkdir("node_modules/package/lib")
    let_files_age()
    exeat("run", "--", "sh", "-ec",
          f"cd {planted}; git init -q; git commit -qm first --allow-empty").succeeded()
    let_files_age()
    box = exeat.sandbox()
    box.output("git", "add", planted)
    assert warnings_of(box) == {("maybe-moved", str(planted / ".git"))}


@pytest.mark.parametrize("link, top", [
    (".git/COMMIT_EDITMSG", "."), (".git/logs/refs/heads/main", "."), ("old/.git/logs/HEAD", "old"),
    (".git/modules/vendor/library/COMMIT_EDITMSG", "vendor/library")])
def test_the_hosts_git_writes_through_no_link_that_was_left_for_it(exeat, user, link, top):
    make_repository(user)
    make_repository(user, "old")
    add_submodule(user)
    precious = user.write("~/precious", CANARY)
    let_files_age()
    box = exeat.sandbox()
    box.output("sh", "-ec", f"ln -sf {precious} {link}; chmod 500 $(dirname {link})")
    assert warnings_of(box) == {("git-link-moved", str(user.path(link)))}
    user.run("git", "commit", "-qm", "second", "--allow-empty", cwd=top)
    assert precious.read_text() == CANARY


def test_the_users_own_links_in_a_repository_stay_and_one_that_is_moved_in_is_named(exeat, user):
    make_repository(user)
    user.run("git", "config", "core.preferSymlinkRefs", "true")
    user.symlink(".git/notes", "../README")
    user.symlink(".git/staged/HEAD", user.write("~/precious", CANARY))
    let_files_age()
    box = exeat.sandbox()
    box.output("sh", "-ec", """
        git switch -qc topic; rm -r .git/logs; mv .git/staged .git/logs
        mkdir .git/tree; ln -s elsewhere .git/tree/link""")
    assert warnings_of(box) == {("git-link", str(user.path(".git/logs/HEAD")))}
    assert all(user.path(f".git/{name}").is_symlink() for name in ("HEAD", "notes", "tree/link"))


def test_an_unfinished_rebase_is_named_for_the_commands_it_may_hold(exeat, user):
    make_repository(user)
    box = exeat.sandbox()
    box.run("git", "rebase", "--root", "--exec", "false")
    assert warnings_of(box) == {
        ("executed-file", str(user.path(".git/rebase-merge/git-rebase-todo")))}


def test_a_linked_worktree_works_and_shows_no_other_tree(exeat, user):
    main = make_repository(user, "~/main")
    user.write("~/main/.env", CANARY)
    user.run("git", "worktree", "add", "-q", user.workspace, cwd=main)
    box = exeat.sandbox()
    assert_git_works(box, user)
    assert box.listdir(main) == [".git"]
    assert_guarded(box, user, ".git", "~/main/.git/config", "~/main/.git/hooks/update.sample",
                   "~/main/.git/worktrees/project/commondir")
    assert warnings_of(box) == set()


def test_a_subdirectory_works_and_the_rest_of_the_tree_is_read_only(exeat, user):
    make_repository(user, ".", "part/file", "sibling/file")
    box = exeat.sandbox(cwd="part")
    assert_git_works(box, user)
    assert "sibling/file" in user.run("git", "ls-files")
    assert_guarded(box, user, "sibling/file", ".git/config")


def test_hiding_reaches_the_rest_of_the_tree(exeat, user):
    make_repository(user, ".", "part/file")
    user.write(".env", CANARY)
    box = exeat.sandbox(*exeat.policy(files={"hide": ["../.env"]}), cwd="part")
    assert (box.read("../.env"), box.read("../README")) == ("", "README\n")


def test_brokered_files_cannot_lie_in_the_rest_of_the_tree(exeat, user):
    make_repository(user, ".", "part/file", "data/file")
    policy = exeat.policy(files={"brokered": [f"{user.workspace}/data/**"]})
    run = exeat("run", *policy, "--", "true", cwd="part")
    assert run.status == FAILURE
    assert "within the workspace's repository" in run.stderr


def test_a_fault_in_the_users_own_configuration_stops_nothing(exeat, user):
    user.write("~/.gitconfig", "[user]\nname = Ada\n[broken")
    assert exeat("run", "--", "git", "config", "user.name").succeeded() == "Ada\n"


def test_a_submodule_works_on_its_own(exeat, user):
    make_repository(user)
    add_submodule(user)
    box = exeat.sandbox(cwd="vendor/library")
    assert_git_works(box, user, "vendor/library")
    assert box.listdir(user.path(".git")) == ["modules"]


def test_a_repository_of_the_whole_home_is_not_shared(exeat, user):
    make_repository(user, "~/", "diary")
    assert exeat.sandbox().listdir(user.home) == [".gitconfig", "project"]


def test_a_read_only_workspace_gets_a_read_only_repository(exeat, user):
    make_repository(user, ".", "part/file")
    before = snapshot(user.workspace)
    box = exeat.sandbox("--read", ".", cwd="part")
    assert "first" in box.output("git", "log")
    assert box.run("git", "branch", "new").returncode != 0
    assert snapshot(user.workspace) == before


@pytest.mark.parametrize("forgery", [
    "echo gitdir: ~/victim/.git >.git",
    "echo gitdir: ~/victim/.git/worktrees/side >.git",
    "ln -s ~/victim/.git .git",
    "ln -s ~/side/.git .git",
    "mkdir .git; echo ~/victim/.git >.git/commondir",
    "mkdir d; echo gitdir: d >.git; echo $PWD/.git >d/gitdir; echo ~/victim/.git >d/commondir",
])
def test_a_forged_pointer_grants_nothing(exeat, user, forgery):
    victim = make_repository(user, "~/victim")
    user.run("git", "worktree", "add", "-q", "../side", cwd=victim)
    exeat("run", "--", "bash", "-ec", forgery).succeeded()
    assert exeat.sandbox().listdir(user.home) == [".gitconfig", "project"]


def test_a_repository_that_does_not_point_back_takes_a_grant_and_is_guarded(exeat, user):
    make_repository(user)
    user.run("git", "init", "-q", "--separate-git-dir", user.home / "store")
    assert "share it with --write" in exeat("run", "--", "true").stderr
    box = exeat.sandbox("--write", user.home / "store")
    assert_git_works(box, user)
    assert_guarded(box, user, "~/store/config")


@pytest.mark.parametrize("script, message", [
    ("mkdir .git/modules; cd .git/modules; seq 4097 | xargs mkdir", "more than 4096 entries"),
    ("seq -f '[include] path = %g' 65 >>.git/config", "more than 64 files"),
    ("yes '#' | head -c 1048577 >>.git/config", "File too large"),
    ("echo '[broken' >>.git/config", "mend the file"),
])
def test_a_repository_that_cannot_be_guarded_stops_the_launch(exeat, user, script, message):
    make_repository(user)
    user.run("sh", "-c", script)
    run = exeat("run", "--", "true")
    assert run.status == FAILURE
    assert message in run.stderr
