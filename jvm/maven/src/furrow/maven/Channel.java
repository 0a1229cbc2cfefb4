package furrow.maven;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.EOFException;
import java.io.File;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.net.URLDecoder;
import java.util.ArrayList;
import java.util.List;

/** Two named pipes: lines of JSON go to furrow, and lines of URL-encoded words come back. */
final class Channel {
    private final OutputStream events;
    private final BufferedReader orders;

    Channel() {
        String folder = System.getenv("FURROW_MAVEN_CHANNEL");
        try {
            events = new FileOutputStream(new File(folder, "events"));
            orders = new BufferedReader(new InputStreamReader(new FileInputStream(new File(folder, "orders")), UTF_8));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    void send(String kind, Object content) {
        try {
            events.write((Json.write(Json.object(kind, content)) + "\n").getBytes(UTF_8));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    List<String> receive() {
        try {
            String line = orders.readLine();
            if (line == null) {
                throw new EOFException("furrow has gone");
            }
            List<String> words = new ArrayList<>();
            for (String word : line.split(" ")) {
                words.add(URLDecoder.decode(word, "UTF-8"));
            }
            return words;
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
