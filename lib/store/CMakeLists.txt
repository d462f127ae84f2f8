hatchway_layer(store
    SOURCES lease.c ledger.c lineage.c mark.c plans.c queue.c spending.c store.c
    USES hw_sql)
hatchway_embed(hw_store hw_store_migrations
    schema/1_approvals.sql schema/1_budgets.sql schema/1_commits.sql schema/1_ledger.sql
    schema/1_plans.sql schema/2_ledger.sql schema/2_plans.sql)
