#!/usr/bin/env bash
bot='41898282+github-actions[bot]@users.noreply.github.com'
git config user.name 'github-actions[bot]'
git config user.email "$bot"
base=$(git rev-parse HEAD) seen=$RUNNER_TEMP/seen body=$RUNNER_TEMP/body.md title=Drift
[[ ${OFFER-} != upgrade ]] || seen=$RUNNER_TEMP/upgraded title=Upgrade
cd "$CATALOG_FOLDER" || exit
trap 'git checkout --quiet --force --detach "$base"; git clean --quiet --force -d .' EXIT
mkdir -p "$seen/ledger"

# Another job's files are not trusted: only observations and tool lists are taken.
take_records() {
  local record
  for record in "$seen/ledger/$1"/*.{observed,tools}.json; do
    if [[ -f $record && ! -L $record && -f providers/$1.toml ]]; then
      mkdir -p "ledger/$1" && cp "$record" "ledger/$1/"
    fi
  done
}

# The pin comes from the registry, and not from the other job. None of the package's code runs.
take_pin() {
  [[ $title != Upgrade || ! -f providers/$1.toml ]] || catalog upgrade "$1"
}

# Whether the staged records differ from a commit's in more than their date.
differs_from() {
  [[ -n $(git diff --cached -I '^  "observed_on": ' "$1" -- "${records[@]}") ]]
}

propose() {
  local slug=$1 branch=$BRANCH_PREFIX$1 number=$2 tip
  local records=("ledger/$slug/*.observed.json" "ledger/$slug/*.tools.json")
  tip=$(git rev-parse --quiet --verify "refs/remotes/origin/$branch" || true)
  git checkout --quiet --force --detach "$base"
  git clean --quiet --force -d .
  if [[ -n $number ]]; then
    # What was not seen today stays as the pull request has it.
    git diff --name-only --relative --diff-filter=AM "$base...$tip" -- "${records[@]}" |
      xargs -r git checkout --quiet "$tip" --
  fi
  take_records "$slug"
  take_pin "$slug"
  git add --all .

  if [[ ! -f providers/$slug.toml ]] || ! differs_from "$base" ||
    { [[ $title == Upgrade ]] && git diff --cached --quiet "$base" -- providers; }; then
    [[ -z $number ]] || gh pr close "$number" --delete-branch --comment "The ${title,} has gone away."
    return
  elif [[ -n $number && $(git log --format=%ae%n%ce "$base..$tip" | sort -u) != "$bot" ]]; then
    # A reviewer has pushed, and their work stays.
    git checkout --quiet --force --detach "$tip"
    take_records "$slug"
    take_pin "$slug"
    git add --all .
    differs_from "$tip" || return 0
  elif [[ -n $number ]] && ! differs_from "$tip" && git merge-tree --write-tree "$base" "$tip" > /dev/null; then
    return
  fi

  catalog generate
  git add --all .
  git commit --quiet --message "Record what $slug serves now"
  catalog diff "$(git merge-base "$base" HEAD)" --format markdown > "$body"
  # shellcheck disable=SC2016
  printf '\nTo accept this, check out the branch, run `catalog review %s`, and push.\n' "$slug" >> "$body"
  git push --quiet --force-with-lease="$branch:$tip" origin "HEAD:refs/heads/$branch"
  if [[ -n $number ]]; then
    gh pr edit "$number" --body-file "$body"
  else
    gh pr create --base "$GITHUB_REF_NAME" --head "$branch" --title "$title: $slug" --body-file "$body"
  fi
}

declare -A open
listed=$(gh pr list --state open --limit 1000 --json headRefName,isCrossRepository,number)
while read -r branch number; do
  [[ $branch != "$BRANCH_PREFIX"* ]] || open[${branch#"$BRANCH_PREFIX"}]=$number
done < <(jq -r '.[] | select(.isCrossRepository | not) | "\(.headRefName) \(.number)"' <<< "$listed")

for folder in "$seen"/ledger/*/; do take_records "$(basename "$folder")"; done
git add --all .
drifted=$(git diff --cached --name-only --relative | cut -d / -f 2)

# One provider's failure stops no other.
status=0
for slug in $(printf '%s\n' "$drifted" "${!open[@]}" | grep -E '^[a-z0-9][a-z0-9.-]*$' | sort -u); do
  set +e
  (set -e; propose "$slug" "${open[$slug]-}")
  # shellcheck disable=SC2181
  [[ $? == 0 ]] || { echo "::error::No pull request could be made for $slug." && status=1; }
  set -e
done
exit "$status"
