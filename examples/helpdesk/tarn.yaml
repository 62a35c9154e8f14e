project: support

connectors:
  helpdesk:
    type: exec
    command: [python3, read_tickets.py]
    config: {log: changes.jsonl}

datasets:
  desk.tickets:
    columns:
      id: int64
      subject: string
      open: boolean
    primary_key: id
  desk.queue:
    derive: {from: desk.tickets, pick: [id, subject], add: {team: string}}
    primary_key: id

syncs:
  sync-tickets:
    mode: merge
    from: helpdesk
    checkpoint: {after: int64}
    into: desk.tickets

steps:
  route-tickets:
    inputs: {tickets: desk.tickets}
    output: desk.queue
    run: [python3, route_tickets.py]

pipelines:
  triage:
    steps: [route-tickets]
