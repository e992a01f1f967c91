-- Each event of the last 14 days across all hosts, like the `events` view of a database. Times are
-- microseconds since the epoch. acked_at is null for an event that was never acknowledged.
-- An attempt is acknowledged by the provider's rule (`acked`) where that is known, else by a 2xx.
SELECT
    event_id,
    event_type,
    count() AS attempts,
    min(arrived_at) AS first_arrived_at,
    min(if(is_acked, ended_at, NULL)) AS acked_at
FROM (
    SELECT
        event_id,
        event_type,
        arrived_at,
        ifNull(acked, ifNull(outcome, '') NOT IN ('sender_left', 'no_reply')
                      AND ifNull(status, 0) BETWEEN 200 AND 299) AS is_acked,
        ifNull(replied_at, arrived_at + toInt64(round(ifNull(total_ms, 0) * 1000))) AS ended_at
    FROM hooklag_callbacks
    WHERE time > now() - INTERVAL 14 DAY AND event_id IS NOT NULL
)
GROUP BY event_id, event_type
ORDER BY first_arrived_at, event_id
