import java.util.HashMap;
import java.util.Map;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.Label;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.Type;

/**
 * Makes a method tell {@link Probe} when it starts and how it ends. The result has no stack map
 * frames and hands constructors' receivers around, so it needs a JVM that does not verify.
 */
final class Tracing extends MethodVisitor implements Opcodes {
    private static final Map<Character, String> BOXES = new HashMap<>();

    static {
        for (String box : "ZBoolean BByte CCharacter SShort IInteger JLong FFloat DDouble".split(" ")) {
            BOXES.put(box.charAt(0), "java/lang/" + box.substring(1));
        }
    }

    private final String owner;
    private final int access;
    private final String name;
    private final String descriptor;
    /** The local variable that holds the call's depth. */
    private final int depth;
    private final Label start = new Label();

    private Tracing(
            MethodVisitor out, String owner, int access, String name, String descriptor, int depth) {
        super(ASM9, out);
        this.owner = owner;
        this.access = access;
        this.name = name;
        this.descriptor = descriptor;
        this.depth = depth;
    }

    static byte[] addTo(byte[] classFile) {
        ClassReader reader = new ClassReader(classFile);
        String owner = reader.getClassName().replace('/', '.');
        Map<String, Integer> locals = countLocals(reader);
        ClassWriter writer = new ClassWriter(0);
        reader.accept(
                new ClassVisitor(ASM9, writer) {
                    @Override
                    public MethodVisitor visitMethod(
                            int access, String name, String type, String generic, String[] thrown) {
                        MethodVisitor out = super.visitMethod(access, name, type, generic, thrown);
                        int depth = locals.getOrDefault(name + type, 0);
                        return new Tracing(out, owner, access, name, type, depth);
                    }
                },
                ClassReader.SKIP_FRAMES);
        return writer.toByteArray();
    }

    private static Map<String, Integer> countLocals(ClassReader reader) {
        Map<String, Integer> locals = new HashMap<>();
        reader.accept(
                new ClassVisitor(ASM9) {
                    @Override
                    public MethodVisitor visitMethod(
                            int access, String name, String type, String generic, String[] thrown) {
                        return new MethodVisitor(ASM9) {
                            @Override
                            public void visitMaxs(int maxStack, int maxLocals) {
                                locals.put(name + type, maxLocals);
                            }
                        };
                    }
                },
                ClassReader.SKIP_FRAMES | ClassReader.SKIP_DEBUG);
        return locals;
    }

    @Override
    public void visitCode() {
        mv.visitCode();
        if ((access & ACC_STATIC) == 0) {
            mv.visitVarInsn(ALOAD, 0);
        } else {
            mv.visitInsn(ACONST_NULL);
        }
        mv.visitLdcInsn(owner);
        mv.visitLdcInsn(name + descriptor);
        mv.visitInsn((access & (ACC_PRIVATE | ACC_SYNTHETIC)) == 0 ? ICONST_1 : ICONST_0);
        probe("enter", "(Ljava/lang/Object;Ljava/lang/String;Ljava/lang/String;Z)I");
        mv.visitVarInsn(ISTORE, depth);
        mv.visitLabel(start);
    }

    @Override
    public void visitInsn(int opcode) {
        if (opcode >= IRETURN && opcode <= RETURN) {
            Type result = Type.getReturnType(descriptor);
            mv.visitInsn(opcode == RETURN ? ACONST_NULL : result.getSize() == 2 ? DUP2 : DUP);
            String box = BOXES.get(result.getDescriptor().charAt(0));
            if (box != null) {
                mv.visitMethodInsn(
                        INVOKESTATIC, box, "valueOf", "(" + result + ")L" + box + ";", false);
            }
            mv.visitVarInsn(ILOAD, depth);
            probe("returned", "(Ljava/lang/Object;I)V");
        }
        mv.visitInsn(opcode);
    }

    @Override
    public void visitMaxs(int maxStack, int maxLocals) {
        // Declared last, so that the method's own handlers come first.
        Label handler = new Label();
        mv.visitTryCatchBlock(start, handler, handler, null);
        mv.visitLabel(handler);
        mv.visitInsn(DUP);
        mv.visitVarInsn(ILOAD, depth);
        probe("threw", "(Ljava/lang/Throwable;I)V");
        mv.visitInsn(ATHROW);
        mv.visitMaxs(maxStack + 4, maxLocals + 1);
    }

    private void probe(String method, String type) {
        mv.visitMethodInsn(INVOKESTATIC, "Probe", method, type, false);
    }
}
