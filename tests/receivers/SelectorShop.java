import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.charset.StandardCharsets;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * A receiver whose selector reads each request at once, and gives it to a pool: SelectorShop PORT
 * THREADS STYLE. It obeys `sleep` and `status` as shop.c does. A `stream` stays open and silent.
 * STYLE says which thread writes the answer:
 *
 * <ul>
 *   <li>worker: the one that ran the handler
 *   <li>selector: the one that read the request
 *   <li>writer: one that does nothing else
 *   <li>timer: one that ends each handler's sleep, for which no thread is kept
 * </ul>
 */
public class SelectorShop {
    static final Queue<Runnable> forSelector = new ConcurrentLinkedQueue<>();
    static final ScheduledExecutorService single = Executors.newScheduledThreadPool(1);
    static Selector selector;
    static Executor pool;
    static String style;

    static int number(String text, String before, int otherwise) {
        Matcher found = Pattern.compile("(?i)" + before + "(\\d+)").matcher(text);
        return found.find() ? Integer.parseInt(found.group(1)) : otherwise;
    }

    static void write(SocketChannel channel, String text) {
        try {
            channel.write(StandardCharsets.ISO_8859_1.encode(text));
        } catch (IOException senderLeft) {
            return;
        }
    }

    static void handle(SocketChannel channel, String line) {
        String answer = line.contains("stream=")
            ? "HTTP/1.1 200 Shop\r\nX-Accel-Buffering: no\r\nTransfer-Encoding: chunked\r\n\r\n"
            : "HTTP/1.1 " + number(line, "status=", 200) + " Shop\r\nContent-Length: 2\r\n\r\nok";
        Runnable finish = () -> write(channel, answer);
        int sleepMs = number(line, "sleep=", 0);

        if (style.equals("timer")) {
            single.schedule(finish, sleepMs, TimeUnit.MILLISECONDS);
            return;
        }
        try {
            Thread.sleep(sleepMs);
        } catch (InterruptedException interruption) {
            return;
        }
        if (style.equals("selector")) {
            forSelector.add(finish);
            selector.wakeup();
        } else if (style.equals("writer")) {
            single.execute(finish);
        } else {
            finish.run();
        }
    }

    static void read(SocketChannel channel, StringBuilder text) throws IOException {
        ByteBuffer bytes = ByteBuffer.allocate(16384);

        if (channel.read(bytes) < 0) {
            channel.close();
            return;
        }
        text.append(StandardCharsets.ISO_8859_1.decode(bytes.flip()));
        int end = text.indexOf("\r\n\r\n");
        if (end < 0 || text.length() < end + 4 + number(text.toString(), "content-length: ", 0)) {
            return;
        }
        String line = text.substring(0, text.indexOf("\r\n"));
        text.setLength(0);
        pool.execute(() -> handle(channel, line));
    }

    static void serve(SelectionKey key) {
        try {
            if (key.channel() instanceof ServerSocketChannel listener) {
                listener.accept().configureBlocking(false)
                    .register(selector, SelectionKey.OP_READ, new StringBuilder());
            } else {
                read((SocketChannel) key.channel(), (StringBuilder) key.attachment());
            }
        } catch (IOException senderLeft) {
            key.cancel();
        }
    }

    public static void main(String[] arguments) throws IOException {
        selector = Selector.open();
        pool = Executors.newFixedThreadPool(Integer.parseInt(arguments[1]));
        style = arguments[2];
        ServerSocketChannel.open()
            .bind(new InetSocketAddress("127.0.0.1", Integer.parseInt(arguments[0])), 1024)
            .configureBlocking(false).register(selector, SelectionKey.OP_ACCEPT);
        for (;;) {
            selector.select(SelectorShop::serve);
            for (Runnable finish; (finish = forSelector.poll()) != null;) {
                finish.run();
            }
        }
    }
}
