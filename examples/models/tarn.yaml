project: bikes

connectors:
  exports: {type: file, root: data}

datasets:
  raw.stations:
    columns: {id: int64, name: string, district: string}
    primary_key: id
  raw.rides:
    columns: {id: int64, station_id: int64, started_at: timestamp, seconds: int64, cents: int64, status: string}
    primary_key: id

  # Models take their columns from their SQL. These only add a key or checks.
  staging.rides:
    primary_key: id
    checks:
      takes-time: minutes > 0
      has-station:
        sql: from staging.rides r anti join staging.stations s on s.id = r.station_id
  mart.districts:
    description: Rides and takings for each district.
    primary_key: district
    checks:
      not-negative: takings >= 0

syncs:
  sync-stations: {from: exports, read: {path: stations.csv}, into: raw.stations}
  sync-rides: {from: exports, read: {path: "rides-*.csv"}, into: raw.rides, mode: merge}

steps:
  # Incremental: its SQL, in steps/staging/staging.rides.sql, sees only new and changed rides.
  staging.rides:
    inputs:
      rides: {dataset: raw.rides, changes: true}
    mode: merge
    deleted_when: {field: status, equals: refunded}

pipelines:
  models:
    steps: ["staging.*", "mart.*"]
