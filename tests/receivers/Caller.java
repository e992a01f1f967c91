// A Java receiver that calls other services: Caller PORT THREADS, where THREADS may be "virtual".
// It takes `do` as caller.js does, and obeys `sleep`, `status` and `stream`.
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;

public class Caller {
    static final HttpClient CLIENT =
        HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

    static void step(String name, int ms) throws Exception {
        switch (name) {
            case "sleep" -> Thread.sleep(ms);
            case "api" -> CLIENT.send(
                HttpRequest.newBuilder(URI.create("http://127.0.0.1:9000/rates?sleep=" + ms)).build(),
                HttpResponse.BodyHandlers.discarding());
            case "query" -> {
                try (Socket socket = new Socket("127.0.0.1", 9001)) {
                    socket.getOutputStream().write((ms + "\n").getBytes());
                    socket.getInputStream().read(new byte[16]);
                }
            }
            default -> throw new IllegalArgumentException(name);
        }
    }

    static void handle(HttpExchange exchange) throws Exception {
        Map<String, String> orders = new HashMap<>();
        String query = exchange.getRequestURI().getQuery();
        for (String pair : query == null ? new String[0] : query.split("&")) {
            orders.put(pair.split("=")[0], pair.substring(pair.indexOf('=') + 1));
        }
        exchange.getRequestBody().readAllBytes();
        if (orders.containsKey("stream")) {
            exchange.getResponseHeaders().set("Content-Type", "text/event-stream");
            exchange.getResponseHeaders().set("X-Accel-Buffering", "no");
            exchange.sendResponseHeaders(200, 0);
            for (;; Thread.sleep(200)) {
                exchange.getResponseBody().write("data: tick\n\n".getBytes());
                exchange.getResponseBody().flush();
            }
        }
        for (String step : orders.getOrDefault("do", "sleep:0").split("-")) {
            step(step.split(":")[0], Integer.parseInt(step.split(":")[1]));
        }
        Thread.sleep(Integer.parseInt(orders.getOrDefault("sleep", "0")));
        exchange.sendResponseHeaders(Integer.parseInt(orders.getOrDefault("status", "200")), 7);
        exchange.getResponseBody().write("success".getBytes());
    }

    public static void main(String[] arguments) throws Exception {
        HttpServer server =
            HttpServer.create(new InetSocketAddress("127.0.0.1", Integer.parseInt(arguments[0])), 0);
        // By reflection, so that this compiles with a JDK that has no virtual threads.
        server.setExecutor(arguments[1].equals("virtual")
            ? (Executor) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null)
            : Executors.newFixedThreadPool(Integer.parseInt(arguments[1])));
        server.createContext("/", exchange -> {
            try (exchange) {
                handle(exchange);
            } catch (Exception error) {
                System.err.println(error);
            }
        });
        server.start();
    }
}
