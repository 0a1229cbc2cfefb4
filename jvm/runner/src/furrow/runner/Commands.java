package furrow.runner;

import java.io.BufferedInputStream;
import java.io.DataInputStream;
import java.io.FileInputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** The pipe from the agent. The other end, and the format, are in {@code agent/src/wire.rs}. */
final class Commands {
    private final DataInputStream in;

    Commands(String pipe) throws IOException {
        in = new DataInputStream(new BufferedInputStream(new FileInputStream(pipe)));
    }

    /** Waits for the byte that opens a class's command. */
    boolean hasMore() throws IOException {
        return in.read() >= 0;
    }

    boolean flag() throws IOException {
        return in.readBoolean();
    }

    String text() throws IOException {
        byte[] bytes = new byte[in.readInt()];
        in.readFully(bytes);
        return new String(bytes, StandardCharsets.UTF_8);
    }

    List<String> list() throws IOException {
        List<String> items = new ArrayList<>();
        for (int left = in.readInt(); left > 0; left--) {
            items.add(text());
        }
        return items;
    }

    Map<String, String> map() throws IOException {
        List<String> flat = list();
        Map<String, String> entries = new LinkedHashMap<>();
        for (int i = 0; i < flat.size(); i += 2) {
            entries.put(flat.get(i), flat.get(i + 1));
        }
        return entries;
    }
}
