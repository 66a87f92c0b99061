/* Stands in for a UCX with statistics. Each reading finds ten more bytes. */
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

static const char *names[][2] = {{"uct_ep", "bytes_short"}, {"ucp_worker", "rx_eager_msg"}};

int ucs_stats_is_active(void) { return getenv("UCX_STATS_DEST") != NULL; }

size_t ucs_stats_aggregate(uint64_t *counters, size_t room) {
    static uint64_t bytes = 1000;
    if (!ucs_stats_is_active() || room < 2) abort();
    counters[0] = bytes += 10;
    counters[1] = 7;
    return 2;
}

void ucs_stats_aggregate_get_counter_names(const char *(**list)[2], size_t *count) {
    *list = names;
    *count = 2;
}
