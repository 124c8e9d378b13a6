# Example Prometheus rules, for a scrape job named chargeonce. runbook.md says what to do about each.
groups:
  - name: chargeonce
    rules:
      # The figures come from the database, so without it every other rule falls silent.
      - alert: MetricsMissing
        expr: absent(up{job="chargeonce"} == 1)
        for: 2m
        annotations:
          summary: "/metrics does not answer. The web server or PostgreSQL may be down."
      - alert: WorkersSilent
        expr: time() - chargeonce_heartbeat_timestamp_seconds > 60
        for: 1m
        annotations:
          summary: "The {{ $labels.process }} is silent. Payments are taken, but none is followed up."
      - alert: BacklogGrowing
        expr: chargeonce_backlog_age_seconds > 120
        for: 5m
        annotations:
          summary: "Work on {{ $labels.queue }} is more than two minutes overdue."
      - alert: DeliveriesFailing
        expr: chargeonce_oldest_undelivered_seconds > 3600
        annotations:
          summary: "An event has not reached its storefront for an hour."
      - alert: UnknownsNotSettling
        expr: chargeonce_oldest_unknown_seconds > 900
        annotations:
          summary: "An outcome has been unknown for 15 minutes."
      - alert: ProviderNotAnswering
        expr: |
          sum by (provider) (chargeonce_provider_calls{outcome=~"5xx|no_answer"})
            / sum by (provider) (chargeonce_provider_calls) > 0.2
          and sum by (provider) (chargeonce_provider_calls) >= 20
        for: 2m
        annotations:
          summary: "A fifth of the calls to {{ $labels.provider }} get no clear answer."
      # Some other 4xx are everyday, such as a bad token, hence their high share.
      - alert: ProviderRefusing
        expr: |
          sum by (provider) (chargeonce_provider_calls{outcome=~"401|403|429"})
            / sum by (provider) (chargeonce_provider_calls) > 0.2
          and sum by (provider) (chargeonce_provider_calls) >= 5
          or
          sum by (provider) (chargeonce_provider_calls{outcome="4xx"})
            / sum by (provider) (chargeonce_provider_calls) > 0.8
          and sum by (provider) (chargeonce_provider_calls) >= 20
        for: 2m
        annotations:
          summary: "{{ $labels.provider }} refuses our key, our rate or nearly every request."
      - alert: LeftPaused
        expr: chargeonce_paused == 1
        for: 1h
        annotations:
          summary: "{{ $labels.scope }} has been paused for an hour."
      - alert: PaidTwice
        expr: chargeonce_open_mismatches{kind=~"duplicate_charge|duplicate_refund"} > 0
        annotations:
          summary: "Money has moved twice: a {{ $labels.kind }} is in the mismatch queue."
      - alert: MismatchesOpen
        expr: chargeonce_open_mismatches > 0
        for: 24h
        annotations:
          summary: "The queue has held mismatches of the kind {{ $labels.kind }} for a day."
      - alert: ReconciliationOverdue
        expr: time() - chargeonce_last_reconciliation_timestamp_seconds > 36 * 3600
        for: 1h
        annotations:
          summary: "Reconciling {{ $labels.provider }} keeps failing, or has not run for 36 hours."
      - alert: ReconciliationInDoubt
        expr: chargeonce_reconciliation_alerts > 0
        for: 1h
        annotations:
          summary: "A report is overdue, or too much mismatches. The admin's home page says which."
