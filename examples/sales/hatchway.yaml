sandbox:
  # Installed into the image on the first run. Pin versions where results must be repeatable.
  packages: [matplotlib, pandas]

tools:
  list_stores:
    description: List every store, with its region and its revenue target for a month.
    command: [cat, stores.json]
    effect: read
