"""Random edits and git commands, as shell scripts.

Every line in the project is unique, so a set of lines says what a checkout, a commit or a diff holds. A written line
starts with its author: `user` or `agent`.
"""

FILES = "a.txt", "b.txt", "src/c.txt", ".gitignore"
ANCHORS = 12
SETUP = f"""
    mkdir src
    for file in {" ".join(FILES)}; do
        for n in $(seq {ANCHORS}); do echo "anchor-$n-of-$file"; echo "gap-$n-of-$file"; done > $file
        git add $file; git commit -qm "Add $file"
    done
    git branch side
"""
ABORT = "git merge --abort; git rebase --abort"
# The files of these names are ignored, or lie in the user's own nested repository. No worktree need have them.
APART = "apart"


class Moves:
    def __init__(self, rng, numbers):
        self.rng, self.numbers = rng, numbers

    def name(self, prefix):
        return f"{prefix}{next(self.numbers)}x"

    def insert(self, line, file):
        anchor = f"anchor-{self.rng.randint(1, ANCHORS)}-of-{file}"
        program = f'{{ print }} $0 == "{anchor}" {{ print "{line}" }}'
        return f"text=$(awk '{program}' {file}) && echo \"$text\" > {file}"

    def edit(self, author):
        return self.insert(self.name(author), self.rng.choice(FILES[:-1]))

    def create(self, author):
        name = self.name(author)
        return f"mkdir -p src; echo {name} > {self.rng.choice(['', 'src/'])}{name}.txt"

    def write(self, author):
        return self.rng.choice([self.edit, self.create])(author)

    def nest(self, folder, author):
        return f"git init -q {folder}; (cd {folder}; echo {self.name(author)} > in; git add in; git commit -m In)"

    def ignore(self, author):
        file = f"{self.name(APART)}.py"
        return f"{self.insert(file, '.gitignore')}; echo {self.name(author)} > {file}"

    def choose(self, weighted):
        return self.rng.choices([script for _, script in weighted], [weight for weight, _ in weighted])[0]

    def of_user(self):
        """One thing that the user does. A command may fail, as it would for a person."""
        write = self.write("user")
        return self.choose(
            [
                (6, write),
                (2, f"{write}; git add -u"),
                (4, f"{write}; git add -A -- ':!{APART}*' ':!.meridian'; git commit -m Work"),
                (2, f"{self.edit('user')}; git commit -a --amend --no-edit"),
                (2, f"git reset {self.rng.choice(['--soft', '--mixed', '--hard'])} {self.parent()}"),
                (1, "git stash"),
                (1, "git stash pop || git reset --hard"),
                (1, f"git rebase --force-rebase {self.branch()} || {{ {ABORT}; }}"),
                (1, f"git merge --no-edit {self.branch()} || {{ {ABORT}; }}"),
                (2, f"git switch {self.branch()}"),
                (1, self.nest(self.name(APART), "user")),
                (1, self.ignore("user")),
                (1, "git gc --quiet --prune=now"),
            ]
        )

    def of_agent(self):
        """One thing that an agent does, which changes no file that it does not mean to."""
        write, gap = self.write("agent"), f"gap-{self.rng.randint(1, ANCHORS)}-of-b.txt"
        draft = 'for file in user*.txt; do [ -e "$file" ] && echo {} >> "$file" && break; done'
        return self.choose(
            [
                (5, write),
                (3, f"{write}; git add -A; git commit -m Work"),
                (1, f"{write}; git commit -am Part"),
                (2, f"{write}; git add -A; git commit --amend --no-edit"),
                (2, f"git reset {self.rng.choice(['--soft', '--mixed'])} {self.parent()}"),
                (1, f"{self.edit('agent')}; git stash; git stash pop"),
                (1, "git stash; git stash pop; git stash clear"),
                (1, f"git switch -c {self.name('topic')}"),
                (1, "git switch --detach"),
                (1, f"git branch -m {self.name('topic')}"),
                (2, draft.format(self.name("agent"))),
                (1, self.nest(self.name("nested"), "agent")),
                (1, self.ignore("agent")),
                (1, f'text=$(grep -vx {gap} b.txt) && echo "$text" > b.txt'),
            ]
        )

    def upheaval(self):
        """An agent's command that changes the files to those of other commits."""
        save, branch = "git add -A; git commit -m Save", self.branch()
        return self.rng.choice(
            [
                f"git reset --hard {self.parent()}",
                f"{save}; git merge --no-edit {branch} || {{ {ABORT}; }}",
                f"{save}; git rebase {branch} || {{ {ABORT}; }}",
                f"git switch --force -c {self.name('topic')} {branch}",
            ]
        )

    def branch(self):
        return self.rng.choice(["main", "main", "side"])

    def parent(self):
        """The commit before HEAD, unless that would take away one of the first files."""
        return "$(git cat-file -e HEAD~1:.gitignore && echo HEAD~1)"
