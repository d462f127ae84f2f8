hatchway_layer(store
    SOURCES lease.c ledger.c plans.c queue.c spending.c store.c
    USES hw_base PkgConfig::SQLITE)
hatchway_embed(hw_store hw_store_migrations
    schema/1_approvals.sql schema/1_budgets.sql schema/1_ledger.sql schema/1_plans.sql)
