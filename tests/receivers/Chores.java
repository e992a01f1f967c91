import jakarta.servlet.http.HttpServletRequest;
import java.io.IOException;

/**
 * TomcatShop, which also obeys `run` and `start` as chores.php does. With `read=1` it reads the
 * child's output, where otherwise it only waits for its end.
 */
public class Chores extends TomcatShop {
    static Process job(int ms) throws IOException {
        return new ProcessBuilder("sh", "-c", "sleep " + ms / 1000.0 + "; echo done").start();
    }

    @Override
    protected void work(HttpServletRequest request) throws IOException, InterruptedException {
        if (order(request, "start", 0) != 0) {
            job(order(request, "start", 0));
        }
        if (order(request, "run", 0) != 0) {
            Process child = job(order(request, "run", 0));
            if (order(request, "read", 0) != 0) {
                child.getInputStream().readAllBytes();
            }
            child.waitFor();
        }
        super.work(request);
    }
}
