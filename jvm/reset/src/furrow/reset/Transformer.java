package furrow.reset;

import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.lang.instrument.ClassFileTransformer;
import java.net.URL;
import java.nio.charset.StandardCharsets;
import java.security.CodeSource;
import java.security.ProtectionDomain;
import java.util.Arrays;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;

/**
 * Sends each class to the agent as it loads, and swaps in what comes back. Observations go the same
 * way. The other end, and the format, are in {@code agent/src/class_service.rs}.
 */
final class Transformer implements ClassFileTransformer {
    private static final int FROM_APPLICATION = 0;
    private static final int FROM_OTHER_LOADER = 1;
    private static final int HOOKED = 2;
    private static final int SIGHT = 3;
    private static final int TRACE = 4;

    private static final int RETIRE = 1;
    private static final int DISTRUST = 2;

    private final DataOutputStream requests;
    private final DataInputStream replies;
    private final ClassLoader platform = Registry.LOADER.getParent();

    /** Whether the application loader's classes from each source need the agent. */
    private final Map<ProtectionDomain, Boolean> needsRewriting = new IdentityHashMap<>();

    private boolean broken;

    Transformer(String requestPipe, String replyPipe) throws IOException {
        requests = new DataOutputStream(new BufferedOutputStream(new FileOutputStream(requestPipe), 1 << 15));
        replies = new DataInputStream(new BufferedInputStream(new FileInputStream(replyPipe), 1 << 15));
    }

    @Override
    public byte[] transform(ClassLoader loader, String name, Class<?> old, ProtectionDomain source, byte[] bytes) {
        boolean isJdk = loader == null || loader == platform;
        if (name != null && (isJdk || loader == Registry.LOADER) && !Hook.sitesIn(name).isEmpty()) {
            return ask(HOOKED, Hook.sitesIn(name), null, bytes);
        }
        // Proxies and reflection's accessors reach a class only through guards and hooks.
        if (isJdk || name != null && (name.contains("$Proxy") && source == null || name.startsWith("jdk/internal/"))) {
            return null;
        }
        if (loader != Registry.LOADER) {
            return ask(FROM_OTHER_LOADER, null, null, bytes);
        }
        return needsRewriting(source) ? ask(FROM_APPLICATION, null, source, bytes) : null;
    }

    private synchronized boolean needsRewriting(ProtectionDomain source) {
        Boolean needed = needsRewriting.get(source);
        if (needed == null) {
            // Some modules of the JDK, such as the compiler, belong to the application loader.
            CodeSource code = source == null ? null : source.getCodeSource();
            URL location = code == null ? null : code.getLocation();
            needed = location == null || !location.getProtocol().equals("jrt");
            needsRewriting.put(source, needed);
        }
        return needed;
    }

    private synchronized byte[] ask(int kind, List<Hook.Site> sites, ProtectionDomain source, byte[] bytes) {
        if (broken) {
            return null;
        }
        // An error part way, such as a stack overflow, leaves the two ends out of step.
        broken = true;
        try {
            requests.writeByte(kind);
            if (kind == HOOKED) {
                writeSites(sites);
            }
            requests.writeInt(bytes.length);
            requests.write(bytes);
            requests.flush();
            byte[] rewritten = readReply(source);
            broken = false;
            return rewritten;
        } catch (IOException agentIsGone) {
            return null;
        }
    }

    /** Returns once the agent has looked for itself, with whether it need not hear the same again. */
    synchronized boolean tellSight(int kind, boolean lasts, String subject) {
        if (broken) {
            return false;
        }
        broken = true;
        try {
            requests.writeByte(SIGHT);
            requests.writeByte(kind);
            requests.writeBoolean(lasts);
            writeText(subject);
            return awaitReceipt();
        } catch (IOException agentIsGone) {
            return false;
        }
    }

    /** Sends the probes too, and clears them. */
    synchronized void tellTrace(String[] sought, String[] inspected, boolean readLineNumbers) {
        if (broken) {
            return;
        }
        broken = true;
        try {
            requests.writeByte(TRACE);
            requests.writeInt(Probe.count);
            requests.write(Probe.HITS, 0, Probe.count);
            Arrays.fill(Probe.HITS, 0, Probe.count, (byte) 0);
            for (String[] names : new String[][] {sought, inspected}) {
                requests.writeInt(names.length);
                for (String name : names) {
                    writeText(name);
                }
            }
            requests.writeBoolean(readLineNumbers);
            awaitReceipt();
        } catch (IOException agentIsGone) {
            // It stays broken.
        }
    }

    private void writeText(String text) throws IOException {
        byte[] bytes = text.getBytes(StandardCharsets.UTF_8);
        requests.writeInt(bytes.length);
        requests.write(bytes);
    }

    private boolean awaitReceipt() throws IOException {
        requests.flush();
        boolean answer = replies.readBoolean();
        broken = false;
        return answer;
    }

    /** Whether some class may have been loaded without being rewritten. */
    synchronized boolean isBroken() {
        return broken;
    }

    private void writeSites(List<Hook.Site> sites) throws IOException {
        requests.writeShort(sites.size());
        for (Hook.Site site : sites) {
            requests.writeShort(site.hook);
            requests.writeBoolean(site.onReturn);
            requests.writeUTF(site.method);
        }
    }

    private byte[] readReply(ProtectionDomain source) throws IOException {
        for (int names = replies.readInt(); names > 0; names--) {
            Registry.add(replies.readUTF());
        }
        if (replies.readBoolean()) {
            readStatics();
        }
        int doubt = replies.readByte();
        if (doubt == RETIRE) {
            Doubts.retire(replies.readUTF());
        } else if (doubt == DISTRUST) {
            Doubts.distrust(replies.readUTF());
        }
        if (replies.readBoolean() && source != null) {
            needsRewriting.put(source, false);
        }
        Probe.count = replies.readInt();
        byte[] rewritten = new byte[replies.readInt()];
        replies.readFully(rewritten);
        return rewritten.length == 0 ? null : rewritten;
    }

    private void readStatics() throws IOException {
        ResettableClass entry = Registry.get(replies.readInt());
        boolean hasInitializer = replies.readBoolean();
        int[] parents = new int[replies.readInt()];
        for (int i = 0; i < parents.length; i++) {
            parents[i] = replies.readInt();
        }
        String[] names = new String[replies.readInt()];
        byte[] kinds = new byte[names.length];
        boolean[] lostFinal = new boolean[names.length];
        for (int i = 0; i < names.length; i++) {
            names[i] = replies.readUTF();
            kinds[i] = replies.readByte();
            lostFinal[i] = replies.readBoolean();
        }
        entry.define(hasInitializer, parents, new StaticFields(names, kinds, lostFinal));
    }
}
