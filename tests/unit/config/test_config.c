/* From a tree to typed settings. */
#include "config/units.h"
#include "fixture.h"

static void test_defaults(void **state)
{
    (void)state;
    HW_AUTO(hw_config) *config = load_config("sandbox:\ntools:\napproval:\n  rules:\nbudget:\n");
    assert_int_equal(config->sandbox.backend, HW_BACKEND_AUTO);
    assert_int_equal(config->sandbox.network, HW_NETWORK_NONE);
    assert_int_equal(config->sandbox.memory_bytes, HW_GIB);
    assert_int_equal(config->sandbox.millicpus, 1000);
    assert_int_equal(config->sandbox.max_file_bytes, HW_GIB);
    assert_int_equal(config->sandbox.timeout_ms, 120000);
    assert_null(config->sandbox.image);
    assert_list(config->sandbox.env, "");
    assert_int_equal(config->max_tool_calls, 50);
    assert_int_equal(config->tool_count, 0);
    assert_int_equal(config->approval.rule_count, 0);
    assert_null(config->approval.tools);
    assert_int_equal(config->approval.on_timeout, HW_REACTION_DENY);
    assert_int_equal(config->approval.handler.kind, HW_HANDLER_AUTO);
    assert_list(config->approval.handler.command, "");
}

static void test_sandbox(void **state)
{
    (void)state;
    HW_AUTO(hw_config) *config = load_config("max_tool_calls: 0\n"
                                             "sandbox:\n"
                                             "  backend: gvisor\n"
                                             "  cpus: .5\n"
                                             "  pids: '64'\n"
                                             "  workspace: 2g\n"
                                             "  image: python:3.12\n"
                                             "  env: [WORD, A=b=c, E=]\n");
    assert_int_equal(config->max_tool_calls, 0);
    assert_string_equal(hw_backend_kind_name(config->sandbox.backend), "gvisor");
    assert_int_equal(config->sandbox.millicpus, 500);
    assert_int_equal(config->sandbox.pids, 64);
    assert_int_equal(config->sandbox.max_file_bytes, 2 * HW_GIB);
    assert_string_equal(config->sandbox.image, "python:3.12");
    assert_list(config->sandbox.env, "WORD=hi|A=b=c|E=|");
}

static void test_tools(void **state)
{
    (void)state;
    HW_AUTO(hw_config) *config = load_config("tools:\n"
                                             "  share:\n"
                                             "    command: [chmod, 0755, 1.10, true, '']\n"
                                             "    description: Opens it up.\n"
                                             "    env: {PORT: 80}\n"
                                             "    parameters: {type: object}\n"
                                             "    bind: {a: caller, b: context, c: context.x.y}\n"
                                             "    timeout: 5\n"
                                             "  today: {command: date}\n");
    assert_int_equal(config->tool_count, 2);
    const hw_tool_config *tool = config->tools;
    assert_string_equal(tool->name, "share");
    assert_list(tool->command, "chmod|0755|1.10|true||");
    assert_string_equal(tool->description, "Opens it up.");
    assert_list(tool->env, "PORT=80|");
    assert_json(tool->parameters, "{\"type\":\"object\"}");
    assert_int_equal(hw_json_count(tool->bind), 3);
    assert_int_equal(tool->timeout_ms, 5000);

    tool++;
    assert_list(tool->command, "date|");
    assert_int_equal(tool->effect, HW_EFFECT_WRITE);
    assert_int_equal(tool->timeout_ms, 60000);
    assert_null(tool->parameters);
}

static void test_approval(void **state)
{
    (void)state;
    HW_AUTO(hw_config) *config =
        load_config("approval:\n"
                    "  tools: delete_*\n"
                    "  handler: {command: [review, -q]}\n"
                    "  rules:\n"
                    "  - {tool: a, action: allow}\n"
                    "  - {tool: b, action: deny, reason: no, when: {n: 1}}\n");
    const hw_approval_config *approval = &config->approval;
    assert_json(approval->tools, "[\"delete_*\"]");
    assert_int_equal(approval->handler.kind, HW_HANDLER_COMMAND);
    assert_list(approval->handler.command, "review|-q|");
    assert_int_equal(approval->rule_count, 2);
    assert_string_equal(approval->rules[1].tool, "b");
    assert_string_equal(hw_action_name(approval->rules[1].action), "deny");
    assert_string_equal(approval->rules[1].reason, "no");

    hw_error err = { "cause" };
    hw_config_locate(config, hw_json_first(approval->rules[1].when), &err);
    assert_string_equal(err.message, "h.yaml:6: approval.rules[1].when.n: cause");
    err = (hw_error){ "cause" };
    hw_config_locate(config, hw_json_first(approval->tools), &err);
    assert_string_equal(err.message, "h.yaml:2: approval.tools[0]: cause");
}

static void test_handlers(void **state)
{
    (void)state;
    HW_AUTO(hw_config) *queue = load_config("approval: {handler: queue}");
    assert_int_equal(queue->approval.handler.kind, HW_HANDLER_QUEUE);
    HW_AUTO(hw_config) *hook =
        load_config("approval: {handler: {webhook: 'https://h/a?b', secret: '${WORD}'}}");
    assert_int_equal(hook->approval.handler.kind, HW_HANDLER_WEBHOOK);
    assert_string_equal(hook->approval.handler.webhook, "https://h/a?b");
    assert_string_equal(hook->approval.handler.secret, "hi");
    assert_list(hook->approval.handler.command, "");
}

static void test_redact(void **state)
{
    (void)state;
    HW_AUTO(hw_config) *list = load_config("approval: {redact: [iban, '*_pin']}");
    assert_json(list->approval.redact.names, "[\"iban\",\"*_pin\"]");
    assert_null(list->approval.redact.patterns);
    HW_AUTO(hw_config) *both = load_config("approval: {redact: {names: a, patterns: [b+]}}");
    assert_json(both->approval.redact.names, "[\"a\"]");
    assert_json(both->approval.redact.patterns, "[\"b+\"]");
}

static void test_absent_sections_have_defaults(void **state)
{
    (void)state;
    HW_AUTO(hw_config) *config = load_config("tools: {t: {command: x}}");
    assert_int_equal(config->tools[0].cost, 1000000);
    assert_int_equal(config->budget.on_exceeded, HW_REACTION_DENY);
    for (int meter = 0; meter < HW_METER_COUNT; meter++) {
        assert_int_equal(config->budget.per_run[meter], HW_NO_LIMIT);
        assert_int_equal(config->budget.per_day[meter], HW_NO_LIMIT);
    }
    assert_int_equal(config->health.on_anomaly, HW_REACTION_LOG);
    assert_int_equal(config->health.empty_threshold, 5);
    assert_int_equal(config->health.error_rate_milli, 500);
    assert_int_equal(config->state.retention_ms, 7 * HW_DAY_MS);
    assert_int_equal(config->state.plan_lifetime_ms, HW_DAY_MS);
    assert_int_equal(config->state.journal_file_bytes, 64 * HW_MIB);
}

static void test_budget(void **state)
{
    (void)state;
    HW_AUTO(hw_config) *config =
        load_config("tools: {a: {command: x, cost: 0.000001}, b: {command: x, cost: 0}}\n"
                    "budget:\n"
                    "  max_irreversible_per_run: 0\n"
                    "  max_tokens_per_run:\n"
                    "  max_cost_per_day: 0.3\n"
                    "  max_runs_per_day: 4\n");
    assert_int_equal(config->tools[0].cost, 1);
    assert_int_equal(config->tools[1].cost, 0);
    assert_int_equal(config->budget.per_run[HW_METER_IRREVERSIBLE], 0);
    assert_int_equal(config->budget.per_run[HW_METER_TOKENS], HW_NO_LIMIT);
    assert_int_equal(config->budget.per_day[HW_METER_COST], 300000);
    assert_int_equal(config->budget.per_day[HW_METER_RUNS], 4);
}

static const struct effect_case {
    const char *name;
    const char *effects;
    const char *want;
} effects[] = {
    { "no match keeps the tool's own", "{other: read}", "write" },
    { "a glob overrides it", "{'get_*': read}", "read" },
    { "the most severe glob wins", "{'*': read, 'get_?': irreversible, 'g*': write}",
      "irreversible" },
    { "an exact name beats an earlier glob", "{'*': irreversible, get_x: read}", "read" },
    { "an exact name beats a later glob", "{get_x: read, '*': irreversible}", "read" },
};

static void test_effect(void **state)
{
    const struct effect_case *c = *state;
    HW_AUTO_FREE char *yaml = hw_format("tools: {get_x: {command: x}}\neffects: %s", c->effects);
    HW_AUTO(hw_config) *config = load_config(yaml);
    assert_string_equal(hw_effect_name(config->tools[0].effect), c->want);
}

/* A row's name is the file. */
static const struct fault_case {
    const char *name;
    const char *want;
} faults[] = {
    { "sandbox:\n  memroy: 1g", "h.yaml:2: sandbox.memroy…'memory'" },
    { "sandbx:", "h.yaml:1: sandbx…'sandbox'" },
    { "memory: 1g", "did you mean 'sandbox.memory'?" },
    { "colour: red", "sandbox, sessions, max_tool_calls" },
    { "\"a\\e[2J\": 1", "a\\u001b[2J: unknown setting" },
    { "sandbox: gvisor", "sandbox: …string" },
    { "sandbox: {backend: podman}", "docker, gvisor, oci, kubernetes, not 'podman'" },
    { "sandbox: {network: [none]}", "expected one of none, restricted, full, not a list" },
    { "sandbox: {memory: 512}", "sandbox.memory: must be from 16MiB to 64TiB, not 512" },
    { "sandbox: {memory: lots}", "size" },
    { "sandbox: {max_message: 2g}", "must be from 1KiB to 1GiB" },
    { "sandbox: {timeout: 0}", "must be from 1ms to 3650d" },
    { "sandbox: {timeout: {s: 1}}", "duration" },
    { "sandbox: {cpus: 0}", "must be from 0.01 to 4096" },
    { "sandbox: {pids: -1}", "must be from 4 to" },
    { "max_tool_calls: 1.5", "expected a whole number, not '1.5'" },
    { "max_tool_calls: true", "expected a whole number, not 'true'" },
    { "sandbox: {image: ''}", "sandbox.image…empty" },
    { "sandbox: {image: \"a\\0b\"}", "U+0000" },
    { "sandbox: {env: WORD}", "expected {NAME: value} or a list" },
    { "sandbox: {env: [UNSET]}", "sandbox.env[0]: the environment variable UNSET is not set" },
    { "sandbox: {env: [A=1, A=2]}", "sandbox.env[1]: A is given twice" },
    { "sandbox: {env: [=1]}", "a variable's name" },
    { "sandbox: {env: [{A: 1}]}", "expected NAME or NAME=value" },
    { "sandbox: {env: {A=B: 1}}", "a variable's name" },
    { "sandbox: {env: {\"A\\0\": 1}}", "a variable's name" },
    { "sandbox: {env: {A: \"\\0\"}}", "U+0000" },
    { "sandbox: {env: {A: }}", "sandbox.env.A: has no value" },
    { "tools: [a]", "expected tools by name" },
    { "tools: {t: {http: {}}}", "tools.t.http: 'url' is missing" },
    { "tools: {t: {command: a, http: {url: b}}}", "an HTTP tool takes no 'command'" },
    { "tools: {t: {http: {url: b}, env: {A: b}}}", "an HTTP tool takes no 'env'" },
    { "tools: {t: {command: null}}", "'command' is missing" },
    { "tools:\n  t:", "h.yaml:2: tools.t: 'command' is missing" },
    { "tools: {t: {comand: x}}", "did you mean 'command'?" },
    { "tools: {t: {command: python3  t.py}}", "[\"python3\", \"t.py\"]" },
    { "tools: {t: {command: []}}", "program" },
    { "tools: {t: {command: ['']}}", "program" },
    { "tools: {t: {command: {a: b}}}", "list" },
    { "tools: {t: {command: [ls, ~]}}", "tools.t.command[1]: expected text, not null" },
    { "tools: {t: {command: [\"a\\0\"]}}", "U+0000" },
    { "tools: {'': {command: x}}", "1 to 128 characters" },
    { "tools: {\"a\\nb\": {command: x}}", "tools.a\\nb…control" },
    { "tools: {t: {command: x, bind: {a: tenant}}}", "tools.t.bind.a: expected caller, context" },
    { "tools: {t: {command: x, bind: {a: context.}}}", "expected caller, context" },
    { "tools: {t: {command: x, bind: {a: context..b}}}", "expected caller, context" },
    { "effects: {t: delete}", "effects.t: expected one of read, write, irreversible" },
    { "approval: {tools: [[a]]}", "approval.tools[0]…glob" },
    { "approval: {tools: {a: b}}", "list…names" },
    { "approval: {rules: {tool: t}}", "list…rules" },
    { "approval: {rules: [~]}", "approval.rules[0]: 'tool' is missing" },
    { "approval: {rules: [{tool: t}]}", "approval.rules[0]: 'action' is missing" },
    { "approval: {rules: [{tool: t, action: auto}]}", "expected one of allow, ask, deny" },
    { "approval: {rules: [{tool: t, action: allow, when: x}]}", "when: expected entries" },
    { "approval: {on_timeout: allow}", "expected one of deny, stop" },
    { "approval: {handler: {}}", "approval.handler…'command'…'webhook'" },
    { "approval: {handler: [review]}", "{command: [...]}" },
    { "approval: {handler: {webhook: 'http://h'}}", "approval.handler: 'secret' is missing" },
    { "approval: {handler: {webhook: 'http://h', secret: ''}}", "secret…empty" },
    { "approval: {handler: {webhook: 'http://h', secret: [HUSH]}}", "secret: expected text" },
    { "approval: {handler: {webhook: 'http://h', secret: HUSH, command: x}}", "not both" },
    { "approval: {handler: {command: x, secret: HUSH}}", "'secret'…webhook" },
    { "approval: {handler: {webhook: 'ftp://h/HUSH', secret: HUSH}}", "URL" },
    { "approval: {handler: {webhook: 'https:///HUSH', secret: HUSH}}", "URL" },
    { "approval: {handler: {webhook: 'http://h', secret:HUSH}}", "colon…'secret'" },
    { "approval: {redact: 1}", "list…names" },
    { "approval: {redact: [1]}", "approval.redact[0]: expected text in quotes" },
    { "approval: {redact: {patterns: ['']}}", "approval.redact.patterns[0]…empty" },
    { "approval: {redact: {name: [a]}}", "did you mean 'names'?" },
    { "tools: {t: {command: x, cost: -1}}", "tools.t.cost: must be from 0 to 1000000000" },
    { "tools: {t: {command: x, cost: 0.0000001}}", "decimals" },
    { "budget: {max_tool_calls_per_day: -1}", "must be from 0 to" },
    { "budget: {max_runs_per_run: 1}", "unknown setting" },
    { "budget: {daily_reset_hour_utc: 24}", "must be from 0 to 23" },
    { "budget: {on_exceeded: log}", "expected one of deny, stop, escalate" },
    { "health: {on_anomaly: deny}", "expected one of log, stop, escalate" },
    { "health: {error_rate: 50}", "must be from 0.001 to 1" },
    { "state: {journal_file_size: 4095}", "must be from 4KiB to" },
};

static void assert_config_refused(const char *yaml, const char *part)
{
    HW_AUTO(hw_settings) *settings = load_settings(yaml);
    hw_config *config = NULL;
    hw_error err = { "" };
    assert_int_equal(hw_config_new(settings, &config, &err), -EINVAL);
    assert_contains(err.message, part);
    assert_null(strstr(err.message, "HUSH")); /* how the rows spell a secret */
    assert_int_equal(hw_config_new(settings, &config, NULL), -EINVAL);
    assert_null(config);
}

static void test_fault(void **state)
{
    const struct fault_case *c = *state;
    assert_config_refused(c->name, c->want);
}

static const struct fault_case secrets[] = {
    { "!HUSH", "read…secret" },
    { "*HUSH", "read…secret" },
    { "a${HUSH", "read…secret" },
    { "${UNSET}", "UNSET is not set" },
};

static void test_unreadable_secret(void **state)
{
    const struct fault_case *c = *state;
    HW_AUTO_FREE char *yaml = hw_format("approval:\n  handler:\n    secret: %s\n", c->name);
    HW_AUTO(hw_settings) *settings = new_settings();
    write_text("h.yaml", yaml);
    hw_error loaded = { "" };
    hw_error set = { "" };
    assert_int_equal(hw_settings_load(settings, "h.yaml", &loaded), -EINVAL);
    assert_int_equal(hw_settings_set(settings, "approval.handler.secret", c->name, &set), -EINVAL);
    assert_contains(loaded.message, c->want);
    assert_false(strstr(loaded.message, "HUSH") || strstr(set.message, "HUSH"));
}

static const struct misfit {
    const char *name, *want;
} misfits[] = {
    { "sandbox: {backend: kubernetes, transport: files}", "stream" },
    { "sandbox: {backend: kubernetes, runtime: runsc}", "sandbox.kubernetes.runtime_class" },
    { "sandbox: {kubernetes: {node_selector: {gpu: false}}}", "text in quotes" },
    { "sandbox: {kubernetes: {node_selector: [gpu]}}", "'name: value'" },
    { "sandbox: {kubernetes: {tolerations: {key: a}}}", "a list" },
    { "sandbox: {kubernetes: {tolerations: [a]}}", "'name: value'" },
};

static void test_kubernetes_misfit(void **state)
{
    const struct misfit *c = *state;
    assert_config_refused(c->name, c->want);
}

static int run(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_defaults),
        cmocka_unit_test(test_sandbox),
        cmocka_unit_test(test_tools),
        cmocka_unit_test(test_approval),
        cmocka_unit_test(test_handlers),
        cmocka_unit_test(test_redact),
        cmocka_unit_test(test_absent_sections_have_defaults),
        cmocka_unit_test(test_budget),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) | RUN_TABLE(test_effect, effects) |
           RUN_TABLE(test_fault, faults) | RUN_TABLE(test_unreadable_secret, secrets) |
           RUN_TABLE(test_kubernetes_misfit, misfits);
}

int main(void)
{
    return setenv("WORD", "hi", 1) || unsetenv("UNSET") || in_scratch_folder(run);
}
