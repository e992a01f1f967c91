<?php
// A PHP receiver, which obeys `sleep`, `burn`, `call`, `status`, `size` and `after` as shop.c does.
// With `stream`, it sends events until its reader leaves.
function cpu_ms() {
    $usage = getrusage();
    return 1000 * $usage['ru_utime.tv_sec'] + $usage['ru_utime.tv_usec'] / 1000;
}

file_get_contents('php://input');
file_put_contents('php://stderr', 'handling ' . strtok($_SERVER['REQUEST_URI'], '?') . "\n");
if (isset($_GET['stream'])) {
    header('Content-Type: text/event-stream');
    header('X-Accel-Buffering: no');
    for (;; usleep(200000)) {
        echo "data: tick\n\n";
        flush();
    }
}
usleep(1000 * ($_GET['sleep'] ?? 0));
if (isset($_GET['burn'])) {
    for ($end_ms = cpu_ms() + $_GET['burn']; cpu_ms() < $end_ms;) {
        md5(str_repeat('x', 100000));
    }
}
if (isset($_GET['call'])) {
    file_get_contents("http://127.0.0.1:{$_GET['call']}/downstream?sleep={$_GET['call_sleep']}");
}
http_response_code($_GET['status'] ?? 200);
echo str_pad('success', $_GET['size'] ?? 0);
if (isset($_GET['after'])) {
    fastcgi_finish_request();
    usleep(1000 * $_GET['after']);
}
