#include "broker/workspace/executed.h"

#include <stddef.h>

/* clang-format off */
const char *const executed_in_projects[] = {
	/* Shells, and what hooks into them. */
	".envrc", ".mise.toml", "mise.toml", ".gdbinit", ".lldbinit",
	/* Editors. */
	".vscode/tasks.json", ".vscode/settings.json", ".vscode/launch.json", ".vscode/mcp.json",
	".idea", ".zed", ".devcontainer", ".devcontainer.json",
	".exrc", ".nvim.lua", ".nvimrc", ".dir-locals.el",
	/* Agents. */
	".claude/settings.json", ".claude/settings.local.json", ".claude/hooks", ".claude/commands",
	".claude/agents", ".claude/skills", ".mcp.json", ".codex", ".cursor", ".gemini/settings.json",
	".aider.conf.yml", "opencode.json",
	/* Managers of git hooks. */
	".husky", ".githooks", ".pre-commit-config.yaml", "lefthook.yml", ".lefthook.yml",
	NULL,
};

const char *const executed_in_home[] = {
	".profile", ".bashrc", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases",
	".zshenv", ".zprofile", ".zshrc", ".zlogin", ".zlogout", ".config/fish",
	".xprofile", ".xinitrc", ".xsessionrc", ".tmux.conf",
	".vimrc", ".config/nvim", ".emacs", ".emacs.d/init.el", ".config/Code/User/settings.json",
	".ssh/config", ".ssh/rc", ".ssh/authorized_keys",
	".config/autostart", ".config/systemd", ".config/environment.d", ".config/direnv",
	NULL,
};

const char *const executed_in_git_directories[] = {
	"config", "config.worktree", "hooks", "info/attributes", "commondir",
	NULL,
};

const char *const executed_as_git_hooks[] = {
	"applypatch-msg", "pre-applypatch", "post-applypatch", "pre-commit", "pre-merge-commit",
	"prepare-commit-msg", "commit-msg", "post-commit", "pre-rebase", "post-checkout", "post-merge",
	"pre-push", "pre-auto-gc", "post-rewrite", "post-index-change", "reference-transaction",
	"sendemail-validate", "pre-receive", "update", "proc-receive", "post-receive", "post-update",
	"push-to-checkout",
	NULL,
};
/* clang-format on */
