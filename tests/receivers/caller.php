<?php
// Runs before shop.php, and calls other services. It takes `do` as caller.js does.
function fetch($url, $timeout_ms = 30000) {
    $curl = curl_init($url);
    curl_setopt_array($curl, [
        CURLOPT_RETURNTRANSFER => true, CURLOPT_TIMEOUT_MS => $timeout_ms, CURLOPT_NOSIGNAL => true,
        CURLOPT_SSL_VERIFYPEER => false, CURLOPT_SSL_VERIFYHOST => 0, CURLOPT_PROXY => '',
    ]);
    curl_exec($curl);
    return $curl;
}

$kept = [];
foreach (array_filter(explode('-', $_GET['do'] ?? '')) as $step) {
    [$name, $number] = explode(':', "$step:0");
    // peers.py answers for the name N.test after N ms, and never for silent.test.
    $kept[] = match ($name) {
        'sleep' => usleep(1000 * $number),
        'api' => fetch("http://127.0.0.1:9000/rates?sleep=$number"),
        'curlResolve' => fetch("http://$number.test:9000/rates"),
        'curlSilent' => fetch('http://silent.test:9000/rates'),
        'resolve' => gethostbyname("$number.test"),
        'silent' => gethostbyname('silent.test'),
        'https' => fetch("https://127.0.0.1:9443/rates?sleep=$number"),
        'httpsTimeout' => !fetch('https://127.0.0.1:9443/rates?sleep=60000', $number),
        'connectTimeout' => @stream_socket_client('127.0.0.1:9003', timeout: $number / 1000),
        'self' => fetch("https://127.0.0.1/internal?sleep=$number"),
        'log' => fwrite($kept[] = stream_socket_client('127.0.0.1:5140'), "a payment\n"),
        'count' => fwrite($kept[] = stream_socket_client('udp://127.0.0.1:8125'), 'payments:1|c'),
        'lines' => array_map(fn($socket) => fwrite($socket, "2\n") && fgets($socket),
                             array_fill(0, $number, stream_socket_client('127.0.0.1:9001'))),
    };
}
