/* Opening and migrating, which a release's first schema alone would never exercise. */
#include <stdio.h>
#include <sys/stat.h>

#include "base/os/file.h"
#include "store/sql.h"
#include "unit.h"

#define FIRST                                                                                      \
    {                                                                                              \
        "1_notes.sql", "CREATE TABLE notes (n INTEGER); INSERT INTO notes VALUES (7)", 0           \
    }
#define SECOND                                                                                     \
    {                                                                                              \
        "2_notes.sql", "ALTER TABLE notes ADD COLUMN word TEXT DEFAULT 'new'", 0                   \
    }

static const hw_embedded first[] = { FIRST, { 0 } };
static const hw_embedded second[] = { FIRST, SECOND, { 0 } };
static const hw_embedded broken[] = { FIRST, SECOND, { "2_other.sql", "nonsense", 0 }, { 0 } };

static char folder[32];

static int enter(void **state)
{
    (void)state;
    (void)snprintf(folder, sizeof folder, "/tmp/hatchway-sql-XXXXXX");
    return mkdtemp(folder) ? chdir(folder) : -1;
}

static int leave(void **state)
{
    (void)state;
    return chdir("/") < 0 ? -1 : hw_tree_remove(AT_FDCWD, folder);
}

/* The rows as JSON, or else the error. */
static void expect(int version, const hw_embedded *migrations, int code, const char *text)
{

    HW_AUTO(hw_sql) *db = NULL;
    HW_AUTO(hw_json) *rows = NULL;
    hw_error err;
    assert_int_equal(hw_sql_open(folder, "a.db", &db, &err), 0);
    assert_int_equal(hw_sql_migrate(db, version, migrations, &err), code);
    if (code == 0)
        assert_int_equal(
            hw_sql_query(db, "SELECT * FROM notes WHERE n = ?", HW_BIND(HW_INT(7)), &rows, &err),
            0);
    HW_AUTO_FREE char *printed = rows ? hw_json_print(rows) : NULL;
    assert_contains(rows ? printed : err.message, text);
}

static void test_only_later_migrations_run(void **state)
{
    (void)state;
    expect(1, first, 0, "[{\"n\":7}]");
    expect(2, second, 0, "[{\"n\":7,\"word\":\"new\"}]");
    expect(1, first, -ENOTSUP, "a.db…newer");
}

static void test_a_failed_migration_changes_nothing(void **state)
{
    (void)state;
    expect(1, first, 0, "[{\"n\":7}]");
    expect(2, broken, -EIO, "nonsense");
    expect(1, first, 0, "[{\"n\":7}]");
}

static void test_damage_names_its_cure(void **state)
{
    (void)state;
    static const char rubbish[] = "This is some text, and by no means a database.";
    assert_int_equal(hw_file_replace("a.db", rubbish, sizeof rubbish, NULL), 0);
    expect(1, first, -EIO, "backup");
}

static void test_only_its_owner_may_read_it(void **state)
{
    (void)state;
    struct stat status;
    expect(1, first, 0, "[{\"n\":7}]");
    assert_int_equal(stat("a.db", &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_only_later_migrations_run, enter, leave),
        cmocka_unit_test_setup_teardown(test_a_failed_migration_changes_nothing, enter, leave),
        cmocka_unit_test_setup_teardown(test_damage_names_its_cure, enter, leave),
        cmocka_unit_test_setup_teardown(test_only_its_owner_may_read_it, enter, leave),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
