package dev.nettyrdma.agent.rewrite;

import java.util.List;
import org.jspecify.annotations.Nullable;
import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.Type;
import org.objectweb.asm.commons.GeneratorAdapter;
import org.objectweb.asm.commons.Method;

/** Lets the agent make the {@code transferTo} call of a {@code DefaultFileRegion}. */
final class FileRegionVisitor extends ClassVisitor {
    private static final String FILE_CHANNEL = "java/nio/channels/FileChannel";
    private static final Method TRANSFER = Method.getMethod(
            "long nettyRdma$transfer(java.nio.channels.FileChannel, long, long, java.nio.channels.WritableByteChannel)");
    private static final int ACCESS = Opcodes.ACC_PRIVATE | Opcodes.ACC_STATIC | Opcodes.ACC_SYNTHETIC;

    private final Type owner;

    FileRegionVisitor(ClassVisitor next, Type owner) {
        super(Opcodes.ASM9, next);
        this.owner = owner;
    }

    @Override
    public MethodVisitor visitMethod(
            int access, String name, String descriptor, @Nullable String signature, String @Nullable [] exceptions) {
        return new MethodVisitor(Opcodes.ASM9, super.visitMethod(access, name, descriptor, signature, exceptions)) {
            @Override
            public void visitMethodInsn(int opcode, String type, String method, String arguments, boolean isInterface) {
                if (type.equals(FILE_CHANNEL) && method.equals("transferTo")) {
                    super.visitMethodInsn(
                            Opcodes.INVOKESTATIC,
                            owner.getInternalName(),
                            TRANSFER.getName(),
                            TRANSFER.getDescriptor(),
                            false);
                } else {
                    super.visitMethodInsn(opcode, type, method, arguments, isInterface);
                }
            }
        };
    }

    @Override
    public void visitEnd() {
        GeneratorAdapter code = new GeneratorAdapter(ACCESS, TRANSFER, null, null, cv);
        code.visitCode();
        Hook.TRANSFER.callWithArguments(code, List.of());
        code.unbox(Type.LONG_TYPE);
        code.returnValue();
        code.endMethod();
        super.visitEnd();
    }
}
