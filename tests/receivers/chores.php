<?php
// shop.php, with child processes. `run=MS` waits for a shell whose `sleep` takes that long, by the
// function that `style` names. `start=MS` starts the same, and does not wait for it.
function job($order) {
    return sprintf('sleep %f; echo done', $_GET[$order] / 1000);
}

if (isset($_GET['start'])) {
    $started = proc_open(job('start'), [1 => ['file', '/dev/null', 'w']], $unused);
}
if (($_GET['run'] ?? 0) > 0) {
    match ($_GET['style'] ?? 'exec') {
        'exec' => exec(job('run')),
        'shell_exec' => shell_exec(job('run')),
        'proc_open' => proc_close(proc_open(job('run'), [1 => ['file', '/dev/null', 'w']], $unused)),
    };
}
require __DIR__ . '/shop.php';
