"""The user's git settings hold inside, less credentials and what cannot work there."""
import pytest
from git_checks import inside, outside

from world import images, linux
from world.repositories import make_repository

FAILURE = 125
CANARY = "canary5d1e0b77c3a94f20"
COMMIT = "echo text >file; git add -A; git commit -qm second"


def configure(user, text, path="~/.gitconfig"):
    file = user.path(path)
    user.write(path, (file.read_text() if file.exists() else "") + text + "\n")


@pytest.fixture(autouse=True)
def repository(user):
    return make_repository(user)


@pytest.mark.parametrize("file, settings, env", [
    ("~/.config/git/ignore", None, {}),
    ("~/xdg/git/ignore", None, {"XDG_CONFIG_HOME": "xdg"}),
    ("~/my ignore", "~/.gitconfig", {}),
    ("~/my ignore", "~/.config/git/config", {}),
    ("~/my ignore", "~/global", {"GIT_CONFIG_GLOBAL": "global"}),
    ("~/my ignore", "~/system", {"GIT_CONFIG_SYSTEM": "system"}),
])
def test_what_is_ignored_everywhere_is_neither_added_nor_cleaned(exeat, user, any_git, file,
                                                                 settings, env):
    user.write(file, "*.private\n")
    if settings:
        configure(user, f"[core]\nexcludesFile = {file}", settings)
    user.write("notes.private", "mine")
    env = {name: str(user.home / value) for name, value in env.items()}
    assert inside(exeat, "touch new; git add -A; git clean -qfd; git ls-files",
                  env=env).split() == ["README", "new"]
    assert user.path("notes.private").exists()


def test_git_judges_every_condition_of_an_include_as_it_does_outside(exeat, user, any_git):
    conditions = ["gitdir:~/project/", "gitdir:~/other/", "gitdir/i:PROJECT/", "gitdir:./project/",
                  "gitdir:~/*/.git", "gitdir:~/project/fresh/", "onbranch:topic/", "onbranch:main",
                  "hasconfig:remote.*.url:https://a.test/**", "hasconfig:remote.*.url:b"]
    for number, condition in enumerate(conditions):
        configure(user, f'[includeIf "{condition}"]\npath = parts/{number}')
        user.write(f"~/parts/{number}", f"[seen]\nit = {number}\n[include]\npath = more")
    user.write("~/parts/more", "[seen]\nmore")
    user.run("git", "remote", "add", "origin", "https://a.test/r")
    script = """show() { git config --get-regexp '^seen'; echo; }
        show; git switch -qC topic/a; show; git switch -q main
        git init -q fresh; (cd fresh; show); rm -rf fresh"""
    assert inside(exeat, script) == outside(user, script)
    assert "seen.it 6" in outside(user, script)


def test_a_condition_holds_for_a_directory_that_was_entered_through_a_link(exeat, user):
    work = user.symlink("~/work", user.workspace)
    configure(user, '[includeIf "gitdir:~/work/"]\npath = at-work')
    user.write("~/at-work", "[user]\nemail = work@example.test")
    assert inside(exeat, "git config user.email", env={"PWD": str(work)}) == "work@example.test\n"


def test_values_keep_their_bytes(exeat, user, any_git):
    configure(user, '[odd "a.b \\"c\\" \\\\"]\n\talone\n\tempty =\n\ttext = " a\\tb\\n#;\\\\" é\r')
    script = "git config --global -z --list"
    assert inside(exeat, script) == outside(user, script)


def test_aliases_defaults_and_rewritten_addresses_hold(exeat, user):
    user.write("~/scripts/hello", "#!/bin/sh\necho hello\n", 0o755)
    configure(user, """[alias]\nhi = !~/scripts/hello\nsubject = log -1 --format=%s
        [url "https://a.test/"]\ninsteadOf = short:\n[init]\ndefaultBranch = trunk""")
    assert inside(exeat, """git hi; git subject; git ls-remote --get-url short:r
        git init -q /tmp/new; git -C /tmp/new branch --show-current""").split() == [
        "hello", "first", "https://a.test/r", "trunk"]


def test_hooks_and_templates_hold_and_the_credentials_beside_them_stay_out(exeat, user):
    user.write("~/dotfiles/sign-off", '#!/bin/sh\necho hooked >>"$1"\n', 0o755)
    user.symlink("~/.config/git/commit-msg", user.path("~/dotfiles/sign-off"))
    user.write("~/.config/git/credentials", CANARY)
    user.write("~/template/info/exclude", "*.local\n")
    user.write("~/message", "from the template\n")
    configure(user, """[core]\nhooksPath = ~/.config/git\n[init]\ntemplateDir = ~/template
        [commit]\ntemplate = ~/message""")
    assert inside(exeat, f"""{COMMIT}; git log -1 --format=%s; git init -q /tmp/new
        cat /tmp/new/.git/info/exclude "$(git config commit.template)"
        ls ~/.config/git""").splitlines() == [
        "second hooked", "*.local", "from the template", "commit-msg"]


def test_a_filter_of_the_users_decides_what_is_stored(exeat, user):
    user.write("~/tools/shout", "#!/bin/sh\ntr a-z A-Z\n", 0o755)
    user.write("~/.config/git/attributes", "file filter=shout\n")
    configure(user, '[filter "shout"]\nclean = ~/tools/shout')
    assert inside(exeat, f"{COMMIT}; rm file; git restore file; cat file") == "TEXT\n"


@pytest.mark.parametrize("command", ["sed -f ~/rules", f"env API_TOKEN={CANARY} sed s/text/safe/"])
def test_a_filter_that_cannot_work_inside_stops_git(exeat, user, command):
    user.write("~/rules", "s/text/safe/\n")
    user.write(".gitattributes", "file filter=scrub\n")
    configure(user, f'[filter "scrub"]\nclean = {command}\nrequired = false')
    run = exeat("run", "--", "sh", "-ec", COMMIT)
    assert run.status != 0 and "filter 'scrub' failed" in run.stderr
    assert outside(user, f"git ls-files; {COMMIT}; git show :file").split() == ["README", "safe"]


def test_large_files_are_stored_as_pointers(exeat, user):
    outside(user, "git lfs install --skip-repo; git lfs track file")
    assert inside(exeat, "echo text >file; git add -A; git show :file").startswith("version https")


def test_no_credential_comes_in(exeat, user):
    configure(user, f"""[credential]\nhelper = !echo password={CANARY}
        [credential "https://a.test"]\nusername = {CANARY}
        [http]\nextraHeader = X-Own: {CANARY}\nproxy = http://me:{CANARY}@proxy.test
        [http "https://a.test/"]\nextraheader = X-Own: {CANARY}\npostBuffer = 9
        [url "https://me:{CANARY}@a.test/"]\ninsteadOf = a:
        [url "https://{CANARY}:x-oauth-basic@b.test/"]\ninsteadOf = b:
        [url "https://{CANARY}@c.test/"]\ninsteadOf = c:
        [url "ssh://git@d.test/"]\ninsteadOf = d:
        [github]\ntoken = {CANARY}\n[sendemail]\nsmtpPass = {CANARY}
        [tool]\nanything = ghp_{CANARY}\napi-key = {CANARY}\npat = {CANARY}\npwd = {CANARY}
        # password {CANARY}
        [include]\npath = more""")
    user.write("~/more", f"[gitlab]\naccessToken = {CANARY}")
    user.write("~/system", f"[http]\nextraHeader = X-Own: {CANARY}")
    shown = inside(exeat, """for name in a b c d; do git ls-remote --get-url $name:r; done
        git config --list; cat ~/.gitconfig /.exeat/git/*""",
                   env={"GIT_CONFIG_SYSTEM": str(user.path("~/system"))})
    assert CANARY not in shown and "postbuffer=9" in shown
    assert shown.split()[:4] == ["https://a.test/r", "https://b.test/r", "https://c.test/r",
                                 "ssh://git@d.test/r"]


def test_ssh_remotes_that_look_like_credentials_stay(exeat, user):
    urls = ["ssh://APKAEIBAERJR2EXAMPLE@git.test/v1/repos/x", "deploy-key:org/repo.git"]
    user.run("git", "init", "-q")
    for number, url in enumerate(urls):
        user.run("git", "remote", "add", f"r{number}", url)
    assert inside(exeat, "git remote get-url r0; git remote get-url r1").split() == urls


def test_the_systems_file_shows_no_credential_either(exeat, user):
    system = user.write("~/system", f"[http]\nextraHeader = X-Own: {CANARY}\n[a]\nb = c")
    linux.bind(system, "/etc/gitconfig")  # The package git-lfs has made one.
    user.cleanup.callback(linux.unmount, "/etc/gitconfig")
    assert CANARY not in inside(exeat, "cat /etc/gitconfig")
    assert inside(exeat, "git config --system --list") == "a.b=c\n"


def test_signing_and_programs_that_are_not_there_are_left_out(exeat, user):
    configure(user, """[commit]\ngpgSign = true\n[tag]\ngpgSign\n[user]\nsigningKey = ~/.ssh/id
        [gpg]\nformat = ssh\n[core]\npager = absent --fancy\neditor = code --wait
        [diff]\nexternal = absent\n[sequence]\neditor = LANG=C sed -i 1d\n[pager]\nlog = false""")
    assert inside(exeat, f"""{COMMIT}; git tag v1; git diff HEAD~ | tail -1
        git config --get-regexp 'pager|editor'""").splitlines() == [
        "+text", "sequence.editor LANG=C sed -i 1d", "pager.log false"]


@pytest.mark.parametrize("grant", [[], ["--read", "~"], ["--write", "~"],
                                   ["--read", "~/.gitconfig"]])
def test_global_settings_can_be_changed_inside_and_not_on_the_host(exeat, user, grant):
    user.write("~/.config/git/ignore", "*.private\n")
    before = user.path("~/.gitconfig").read_text()
    grant = [word.replace("~", str(user.home)) for word in grant]
    assert inside(exeat, """git config --global my.key value; git config my.key
        git config --global user.email; git check-ignore a.private""", *grant).split() == [
        "value", "ada@example.test", "a.private"]
    assert user.path("~/.gitconfig").read_text() == before


def test_a_foreign_tree_gets_the_settings_too(exeat, user):
    user.write("~/.config/git/ignore", "*.private\n")
    tree = images.write_tree(user, images.entry("root/.gitconfig", "[of]\ntree"))
    shown = inside(exeat, 'cat "$GIT_CONFIG_GLOBAL" /.exeat/git/1', "--rootfs", tree, "--uid", "0")
    assert all(text in shown for text in ("ada@example.test", "*.private", "/root/.gitconfig"))


def test_a_link_that_a_workload_could_have_made_shows_nothing(exeat, user):
    key = user.write("~/.ssh/key", CANARY)
    user.symlink("~/dotfiles/ignore", key)
    configure(user, "[core]\nexcludesFile = ~/dotfiles/ignore")
    run = exeat("run", "--", "true")
    assert run.status == FAILURE and "share it with --read" in run.stderr
    assert inside(exeat, "git config core.excludesFile", "--read", key) == f"{key}\n"


def test_a_fault_in_the_settings_stops_git_as_it_does_outside_and_nothing_else(exeat, user):
    configure(user, "[broken")
    run = exeat("run", "--", "sh", "-c", "tail -1 ~/.gitconfig; git status")
    assert run.status == user.start("git", "status").status == 128
    assert f"Mend {user.home}/.gitconfig on the host" in run.stdout


@pytest.mark.parametrize("script, message", [
    ("for n in $(seq 65); do git config --global --add include.path $n; done", "than 64 files"),
    ("git config --global core.hooksPath ~/h; mkdir ~/h; cd ~/h; touch $(seq 513)", "512 files"),
    ("mkdir -p ~/.config/git; truncate -s 4M ~/.config/git/ignore", "more than 4 MiB"),
])
def test_settings_beyond_a_ceiling_stop_the_launch(exeat, user, script, message):
    outside(user, script)
    run = exeat("run", "--", "true")
    assert run.status == FAILURE and message in run.stderr
