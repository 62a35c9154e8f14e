project: library

connectors:
  folder:
    type: exec
    command: [python3, ingest.py]

datasets:
  docs.files:
    columns:
      path: string
      content: file_ref
    primary_key: path
  docs.lengths:
    columns:
      path: string
      words: int64
    primary_key: path

syncs:
  sync-documents:
    from: folder
    read: {folder: inbox}
    into: docs.files

steps:
  count-words:
    inputs: {files: docs.files}
    output: docs.lengths
    run: [python3, count_words.py]

pipelines:
  indexing:
    steps: [count-words]
