          CATALOG_SAVE_DIR: ${{ runner.temp }}/seen
          CATALOG_STATE_DIR: ${{ runner.temp }}/catalog-state
        run: |
          status=0
          catalog -C "$CATALOG_FOLDER" check --online --scheduled --allow-command --format github ||
            status=$?
          case $status in
            0) level=notice verdict="No drift in what was seen needs a review." ;;
            1) level=error verdict="Errors: something has changed or gone, or could not be watched." ;;
            3) level=warning verdict="Outage: some servers could not be reached, and the rest need no review." status=0 ;;
            *) level=error verdict="The check could not run, so nothing is known about drift." ;;
          esac
          echo "::$level::$verdict"
          echo "$verdict" >> "$GITHUB_STEP_SUMMARY"
          exit "$status"
      - name: Hand on what was seen
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: seen-${{ env.CATALOG_SERVERS }}
          path: ${{ runner.temp }}/seen
          if-no-files-found: ignore
          overwrite: true
          retention-days: 1
