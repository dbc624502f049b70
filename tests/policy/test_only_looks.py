"""Which lines change no file and run no other code."""

import pytest

from acp_server.policy.shell import only_looks

LOOKS = r"""
ls -la
ls *.py ~ $HOME
cat a.txt | head -20 | wc -l
cat $(git ls-files)
wc -l < a.txt
LC_ALL=C sort -rn -k2 a.txt | uniq -c
cd src && ls 2>/dev/null || echo none
grep -rn --include=*.py -A3 'a|b' . 2>&1
rg -n -g '*.py' main src/*.py
find . -name '*.py' -not -path './.git/*' -type f
find . \( -name a -o -name b \) -print
sed -n '10,20p;30p' a.txt
sed -e 's/[a-z]*\/x/b/g' -e '/^#/d' a.txt
tree -L 2 -a
jq -r .env.name package.json
[ -f a.txt ] && echo there
command -v node
git status -sb
git --no-pager -C sub log --oneline -5 --format='%h %s' -- src
git diff --stat HEAD~1 -U5
git show HEAD:a.txt
git branch -avv
git branch --list 'fix/*'
git tag
git stash list
git remote -v
git config user.name
"""
DOES_MORE = r"""
touch a
./ls
ls > list
ls >> list
{ ls; } > list
ls >& list
cat <> a
cat < /dev/tcp/localhost/1
ls; rm a
ls $(rm a)
PATH=. ls
FOO=1 git status
ls() { rm a; }; ls
env ls
xargs cat
sort -o a b
sort -ro a b
sort --out=a b
sort --compress-program=sh a
sort $FLAGS a
sort *
sort -r* a
sort {-o,a} b
uniq a b
uniq a*
find . -delete
find . -exec rm {} +
find . -fprint a
find -- . -delete
rg --pre sh a
rg -z a
sed -i s/a/b/ a
sed -n 'w b' a
sed 's/a/b/w c' a
sed 's/a/b/e' a
sed '1e ls' a
sed 's/[/]/p;s/w x/' a
sed -f script a
tree -o a
tree -Lo 1 a
file -C
date 01010000
printf -v PATH .
printf %n PATH
command rm a
git
git commit
git -c core.pager=sh log
git --git-dir=x status
git diff --output=a
git diff --ext-diff
git log --output a
git grep -O a
git branch topic
git branch -D topic
git branch --sort --list topic
git tag v1
git stash
git 'stash list'
'git status'
git reflog expire --all
git remote add a b
git config user.name me
"""


@pytest.mark.parametrize("line", LOOKS.strip().splitlines())
def test_a_line_only_looks(line):
    assert only_looks(line)


@pytest.mark.parametrize("line", ["", *DOES_MORE.strip().splitlines()])
def test_a_line_may_do_more(line):
    assert not only_looks(line)
