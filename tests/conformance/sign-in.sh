#!/bin/sh
# Runs the conformance suite's scenarios for discovery, sign-in and listing, at each revision that
# has them, and fails on any result that docs/testing.md does not explain.
#
# The suite's mocks listen on every interface, so they get a network that has only loopback.
set -eu

if [ "${1:-}" != --isolated ]; then
  exec unshare -rn sh "$0" --isolated
fi
ip link set lo up
cd "$(dirname "$0")"

in_scope='initialize|request-metadata|http-standard-headers|json-schema-ref-no-deref|auth/[^ ]+'
known_to_fail='auth/scope-step-up auth/2025-03-26-oauth-endpoint-fallback'

scenarios=$(conformance list --client | grep -E "^  - ($in_scope) \[20" | tr '[],' ' ')
extension='- auth/client-credentials-basic 2025-11-25'
printf '%s\n' "${scenarios:?the suite lists no scenario}" "$extension" | {
  status=0
  while read -r _ scenario revisions; do
    case " $known_to_fail " in *" $scenario "*) expected=fails ;; *) expected=passes ;; esac
    for revision in $revisions; do
      log=$(conformance client --command 'node sign-in.mts' --scenario "$scenario" \
        --spec-version "$revision" 2>&1 </dev/null) && result=passes || result=fails
      echo "$result $scenario $revision"
      [ "$result" = "$expected" ] || { echo "$log" >&2; status=1; }
    done
  done
  exit "$status"
}
