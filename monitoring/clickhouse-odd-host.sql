-- Each host against its peers over the last day, for each provider; the slowest first.
-- times_fleet: its p95 as a multiple of the median host's.
-- clock_ms: its least delivery lag minus the median host's. Seconds here mean a wrong clock, slow
-- if negative. Of two hosts the median is the lower one, so it cannot say which clock is right.
SELECT
    provider,
    host,
    callbacks,
    p95_ms,
    round(p95_ms / fleet_p95_ms, 1) AS times_fleet,
    round(least_lag_ms - fleet_least_lag_ms) AS clock_ms
FROM (
    SELECT
        provider,
        groupArray(name) AS hosts,
        groupArray(n) AS counts,
        groupArray(p95) AS p95s,
        groupArray(ifNull(least_lag, nan)) AS least_lags,
        quantileExact(0.4999999999)(p95) AS fleet_p95_ms,
        quantileExact(0.4999999999)(least_lag) AS fleet_least_lag_ms
    FROM (
        SELECT
            ifNull(provider, '') AS provider,
            host AS name,
            count() AS n,
            quantileExact(0.9499999999)(assumeNotNull(total_ms)) AS p95,
            min(lag_ms_delivery) AS least_lag
        FROM hooklag_callbacks
        WHERE time > now() - INTERVAL 1 DAY AND total_ms IS NOT NULL AND ifNull(is_callback, 1)
        GROUP BY provider, name
    )
    GROUP BY provider
)
ARRAY JOIN hosts AS host, counts AS callbacks, p95s AS p95_ms, least_lags AS least_lag_ms
ORDER BY times_fleet DESC, host
