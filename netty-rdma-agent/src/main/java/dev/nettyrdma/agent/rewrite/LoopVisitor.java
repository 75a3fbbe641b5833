package dev.nettyrdma.agent.rewrite;

import org.jspecify.annotations.Nullable;
import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.Type;
import org.objectweb.asm.commons.GeneratorAdapter;

/**
 * Lets the agent wrap a loop's {@code IoHandler}. The loop keeps the original too, and shows it to those who ask:
 * subclasses cast it, and applications choose their channel class by {@code isIoType}.
 */
final class LoopVisitor extends ClassVisitor {
    private static final String ORIGINAL_FIELD = "nettyRdma$original";

    private final Type owner;
    private final Type handler;
    private boolean hooked;

    LoopVisitor(ClassVisitor next, Type owner, NettyPackage netty) {
        super(Opcodes.ASM9, next);
        this.owner = owner;
        handler = Type.getObjectType(netty.internalName("channel.IoHandler"));
    }

    @Override
    public MethodVisitor visitMethod(
            int access, String name, String descriptor, @Nullable String signature, String @Nullable [] exceptions) {
        MethodVisitor next = super.visitMethod(access, name, descriptor, signature, exceptions);
        return switch (name) {
            case "<init>" -> new WrapHandler(next, new GeneratorAdapter(next, access, name, descriptor));
            case "ioHandler", "isIoType" -> new ShowOriginal(next);
            default -> next;
        };
    }

    @Override
    public void visitEnd() {
        if (!hooked) {
            throw new IllegalStateException("its constructors make no IoHandler");
        }
        super.visitField(
                        Opcodes.ACC_PRIVATE | Opcodes.ACC_SYNTHETIC,
                        ORIGINAL_FIELD,
                        handler.getDescriptor(),
                        null,
                        null)
                .visitEnd();
        super.visitEnd();
    }

    private final class WrapHandler extends MethodVisitor {
        private final GeneratorAdapter code;

        WrapHandler(MethodVisitor next, GeneratorAdapter code) {
            super(Opcodes.ASM9, next);
            this.code = code;
        }

        @Override
        public void visitMethodInsn(int opcode, String type, String name, String descriptor, boolean isInterface) {
            super.visitMethodInsn(opcode, type, name, descriptor, isInterface);
            if (name.equals("newHandler") && Type.getReturnType(descriptor).equals(handler)) {
                hooked = true;
                code.loadThis();
                code.swap();
                code.putField(owner, ORIGINAL_FIELD, handler);
                Hook.NEW_HANDLER.call(code, this::loadOriginal, code::loadThis);
                code.checkCast(handler);
            }
        }

        private void loadOriginal() {
            code.loadThis();
            code.getField(owner, ORIGINAL_FIELD, handler);
        }
    }

    private final class ShowOriginal extends MethodVisitor {
        ShowOriginal(MethodVisitor next) {
            super(Opcodes.ASM9, next);
        }

        @Override
        public void visitFieldInsn(int opcode, String type, String name, String descriptor) {
            boolean readsHandler = opcode == Opcodes.GETFIELD && descriptor.equals(handler.getDescriptor());
            super.visitFieldInsn(opcode, type, readsHandler ? ORIGINAL_FIELD : name, descriptor);
        }
    }
}
