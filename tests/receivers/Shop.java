import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * A Java receiver: Shop PORT THREADS|virtual. It obeys `sleep` and `status` as shop.c does, and
 * `stream` as shop.php does.
 */
public class Shop {
    static int order(HttpExchange exchange, String name, int otherwise) {
        Matcher found = Pattern.compile(name + "=(\\d+)").matcher(exchange.getRequestURI() + "");
        return found.find() ? Integer.parseInt(found.group(1)) : otherwise;
    }

    static void stream(HttpExchange exchange) throws IOException, InterruptedException {
        exchange.getResponseHeaders().add("Content-Type", "text/event-stream");
        exchange.getResponseHeaders().add("X-Accel-Buffering", "no");
        exchange.sendResponseHeaders(200, 0);
        for (;; Thread.sleep(200)) {
            exchange.getResponseBody().write("data: tick\n\n".getBytes());
            exchange.getResponseBody().flush();
        }
    }

    static void handle(HttpExchange exchange) throws IOException {
        try (exchange) {
            exchange.getRequestBody().readAllBytes();
            System.err.println("handling " + exchange.getRequestURI().getPath());
            if (order(exchange, "stream", 0) != 0) {
                stream(exchange);
            }
            Thread.sleep(order(exchange, "sleep", 0));
            exchange.sendResponseHeaders(order(exchange, "status", 200), 0);
            exchange.getResponseBody().write("success".getBytes());
        } catch (InterruptedException interruption) {
            throw new IOException(interruption);
        }
    }

    /** Virtual threads are looked up by name, since Java 17 compiles this. */
    static Executor executor(String threads) throws ReflectiveOperationException {
        if (threads.equals("virtual")) {
            return (Executor) Executors.class.getMethod("newVirtualThreadPerTaskExecutor")
                .invoke(null);
        }
        return Executors.newFixedThreadPool(Integer.parseInt(threads));
    }

    public static void main(String[] arguments) throws Exception {
        HttpServer server =
            HttpServer.create(new InetSocketAddress(Integer.parseInt(arguments[0])), 1024);
        server.createContext("/", Shop::handle);
        server.setExecutor(executor(arguments[1]));
        server.start();
    }
}
