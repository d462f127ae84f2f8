hatchway_layer(agent hw_catalog hw_run)
hatchway_embed(hw_agent hw_agent_prompts
    prompts/loss.md prompts/observation.md prompts/search.md prompts/system.md prompts/task.md
    prompts/unusable.md)
