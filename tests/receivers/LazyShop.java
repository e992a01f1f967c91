import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;

/**
 * A TomcatShop with more orders: `before=MS` sleeps before the body is read, `refuse=STATUS`
 * answers without reading it, and `flush=BYTES` answers in flushed pieces of a declared length.
 */
public class LazyShop extends TomcatShop {
    @Override
    protected void service(HttpServletRequest request, HttpServletResponse response)
        throws IOException {
        try {
            Thread.sleep(order(request, "before", 0));
        } catch (InterruptedException interruption) {
            throw new IOException(interruption);
        }
        int size = order(request, "flush", 0);
        if (order(request, "refuse", 0) != 0) {
            response.setStatus(order(request, "refuse", 0));
        } else if (size != 0) {
            request.getInputStream().readAllBytes();
            response.setContentLength(2 * size);
            for (int i = 0; i < 2; i++) {
                response.getOutputStream().write(new byte[size]);
                response.flushBuffer();
            }
        } else {
            super.service(request, response);
        }
    }
}
