-- Percentiles of the total and of each lag, in ms, for each hour of the last 14 days.
-- Levels just under the round number make quantilesExact give the nearest rank, as `report` does.
-- Leave out the test of is_callback to count every request, as `--all-requests` does.
SELECT
    toStartOfHour(time, 'UTC') AS hour,
    measure,
    count() AS callbacks,
    quantileExact(0.4999999999)(ms) AS p50,
    quantileExact(0.9499999999)(ms) AS p95,
    quantileExact(0.9899999999)(ms) AS p99,
    max(ms) AS worst
FROM hooklag_callbacks
ARRAY JOIN
    ['total', 'upstream', 'edge', 'app', 'handle', 'delivery'] AS measure,
    [total_ms, lag_ms_upstream, lag_ms_edge, lag_ms_app, lag_ms_handle, lag_ms_delivery] AS ms
WHERE time > now() - INTERVAL 14 DAY AND ms IS NOT NULL AND ifNull(is_callback, 1)
GROUP BY hour, measure
ORDER BY hour, measure
