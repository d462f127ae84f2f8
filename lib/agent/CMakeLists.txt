hatchway_layer(agent
    SOURCES agent.c attempt.c intent.c monitor.c pieces.c prompt.c setup.c stash.c template.c
            turn.c
    USES hw_catalog hw_model hw_run)
hatchway_embed(hw_agent hw_agent_prompts
    prompts/observation.md prompts/search.md prompts/system.md prompts/unusable.md)
