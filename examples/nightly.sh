#!/bin/sh
# Import tonight's extract, re-score, and write the team's report. From cron:
#
#   30 2 * * *  WAITLIST_DB=/srv/liver/centre.db /srv/liver/nightly.sh /srv/liver/extract /srv/liver/out
#
# It stops at the first refusal, and may be run again after any failure.
set -eu
umask 077
extract=$1 out=$2 today=$(date +%F)
mkdir -p "$out"

# No --extracted-on: should the export fail, yesterday's files must not extend follow-up.
waitlist ingest "$extract"
waitlist score --format csv >"$out/forecasts-$today.csv"
waitlist report --out "$out/report"
# Keep the printed head where the database's administrators cannot change it.
waitlist audit verify | tee -a "$out/heads.log"
# Exits 1 when the model should be recalibrated, so that cron sends mail.
waitlist monitor
