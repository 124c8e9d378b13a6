# Example Prometheus rules. docs/runbook.md says what to do about each.
groups:
  - name: chargeonce
    rules:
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
      - alert: LeftPaused
        expr: chargeonce_paused == 1
        for: 1h
        annotations:
          summary: "{{ $labels.scope }} has been paused for an hour."
      - alert: MismatchesOpen
        expr: chargeonce_open_mismatches > 0
        for: 24h
        annotations:
          summary: "A mismatch of the kind {{ $labels.kind }} has waited a day for finance staff."
      - alert: ReconciliationOverdue
        expr: time() - chargeonce_last_reconciliation_timestamp_seconds > 36 * 3600
        for: 1h
        annotations:
          summary: "{{ $labels.provider }} has not been reconciled for 36 hours."
      - alert: ReconciliationInDoubt
        expr: chargeonce_reconciliation_alerts > 0
        for: 1h
        annotations:
          summary: "A report is overdue, or too much mismatches. The admin's home page says which."
