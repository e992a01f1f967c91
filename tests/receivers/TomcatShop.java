import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import org.apache.catalina.Context;
import org.apache.catalina.connector.Connector;
import org.apache.catalina.core.StandardContext;
import org.apache.catalina.startup.Tomcat;
import org.apache.coyote.http2.Http2Protocol;
import org.apache.tomcat.SimpleInstanceManager;
import org.apache.tomcat.util.modeler.Registry;
import org.apache.tomcat.util.net.SSLHostConfig;
import org.apache.tomcat.util.net.SSLHostConfigCertificate;

/**
 * A Tomcat receiver: TomcatShop PROTOCOL [ATTRIBUTE=VALUE]..., with the attributes of a connector
 * in server.xml. The system properties `shop.cert` and `shop.key` turn on TLS, `shop.http2` offers
 * HTTP/2, and `shop.servlet` names a subclass to serve with.
 *
 * It obeys `sleep`, `burn` and `status` as shop.c does, and `stream` as shop.php does. `fill=MB`
 * keeps that many more megabytes of small objects alive. `collect=MS` forces full collections, and
 * fills the heap further until one takes that long; it writes "collected in N ms" for each.
 */
public class TomcatShop extends HttpServlet {
    private static final class Node {
        Node left, right;
    }

    private static final int NODES_PER_MB = (1 << 20) / 28; // a node, and its slot in an array
    private static final List<Node[]> live = new ArrayList<>();

    static int order(HttpServletRequest request, String name, int otherwise) {
        // Not getParameter(), which would parse the body of a form.
        for (String pair : String.valueOf(request.getQueryString()).split("&")) {
            if (pair.startsWith(name + "=")) {
                return Integer.parseInt(pair.substring(name.length() + 1));
            }
        }
        return otherwise;
    }

    /** The links are random, so that a collector misses the cache at each of them. */
    static synchronized void fill(int megabytes) {
        Random random = new Random(1);
        Node[] nodes = new Node[megabytes * NODES_PER_MB];
        for (int i = 0; i < nodes.length; i++) {
            nodes[i] = new Node();
        }
        for (Node node : nodes) {
            node.left = nodes[random.nextInt(nodes.length)];
            node.right = nodes[random.nextInt(nodes.length)];
        }
        live.add(nodes);
    }

    static void collect(int leastMs) {
        for (;; fill(32)) {
            long start = System.nanoTime();
            System.gc();
            long tookMs = (System.nanoTime() - start) / 1000000;
            System.err.println("collected in " + tookMs + " ms");
            if (tookMs >= leastMs) {
                return;
            }
        }
    }

    static void stream(HttpServletResponse response) throws IOException, InterruptedException {
        response.setContentType("text/event-stream");
        response.setHeader("X-Accel-Buffering", "no");
        for (;; Thread.sleep(200)) {
            response.getOutputStream().print("data: tick\n\n");
            response.flushBuffer();
        }
    }

    /** What a handler does between reading the body and answering. A subclass adds its orders. */
    protected void work(HttpServletRequest request) throws IOException, InterruptedException {
        if (order(request, "fill", 0) != 0) {
            fill(order(request, "fill", 0));
        }
        if (order(request, "collect", 0) != 0) {
            collect(order(request, "collect", 0));
        }
        Thread.sleep(order(request, "sleep", 0));
        long end = System.nanoTime() + order(request, "burn", 0) * 1000000L;
        while (System.nanoTime() < end) {
            Thread.onSpinWait();
        }
    }

    @Override
    protected void service(HttpServletRequest request, HttpServletResponse response)
        throws IOException {
        request.getInputStream().readAllBytes();
        System.err.println("handling " + request.getRequestURI());
        try {
            if (order(request, "stream", 0) != 0) {
                stream(response);
            }
            work(request);
        } catch (InterruptedException interruption) {
            throw new IOException(interruption);
        }
        response.setStatus(order(request, "status", 200));
        response.getOutputStream().print("success");
    }

    static void endTls(Connector connector, String cert, String key) {
        SSLHostConfig host = new SSLHostConfig();
        SSLHostConfigCertificate pair =
            new SSLHostConfigCertificate(host, SSLHostConfigCertificate.Type.UNDEFINED);
        pair.setCertificateFile(cert);
        pair.setCertificateKeyFile(key);
        host.addCertificate(pair);
        connector.addSslHostConfig(host);
        connector.setProperty("SSLEnabled", "true");
    }

    @SuppressWarnings("deprecation") // older releases of Tomcat 10.1 lack the new name of a method
    public static void main(String[] arguments) throws Exception {
        Registry.disableRegistry();
        Connector connector = new Connector(arguments[0]);
        for (String attribute : List.of(arguments).subList(1, arguments.length)) {
            String[] parts = attribute.split("=", 2);
            if (!connector.setProperty(parts[0], parts[1])) {
                throw new IllegalArgumentException(attribute);
            }
        }
        if (System.getProperty("shop.cert") != null) {
            endTls(connector, System.getProperty("shop.cert"), System.getProperty("shop.key"));
        }
        if (Boolean.getBoolean("shop.http2")) {
            connector.addUpgradeProtocol(new Http2Protocol());
        }
        connector.setThrowOnFailure(true);

        Tomcat tomcat = new Tomcat();
        tomcat.setSilent(true);
        tomcat.setBaseDir("tomcat." + ProcessHandle.current().pid());
        tomcat.setConnector(connector);
        // Not addContext(), which looks for annotations with classes that this jar lacks.
        Context context = new StandardContext();
        context.setPath("");
        context.addLifecycleListener(event -> context.setConfigured(true));
        context.setInstanceManager(new SimpleInstanceManager());
        tomcat.getHost().addChild(context);
        Tomcat.addServlet(context, "shop", System.getProperty("shop.servlet", "TomcatShop"))
            .setLoadOnStartup(1);
        context.addServletMappingDecoded("/", "shop");
        tomcat.start();
        System.err.println("ready");
        tomcat.getServer().await();
    }
}
