package dev.nettyrdma.agent.rewrite;

import org.jspecify.annotations.Nullable;
import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.Type;
import org.objectweb.asm.commons.GeneratorAdapter;
import org.objectweb.asm.commons.Method;

/** Keeps the channel count and list of an {@code EpollEventLoop} or {@code NioEventLoop} true. */
final class ChannelListVisitor extends ClassVisitor {
    private final Type owner;

    ChannelListVisitor(ClassVisitor next, Type owner) {
        super(Opcodes.ASM9, next);
        this.owner = owner;
    }

    @Override
    public MethodVisitor visitMethod(
            int access, String name, String descriptor, @Nullable String signature, String @Nullable [] exceptions) {
        MethodVisitor next = super.visitMethod(access, name, descriptor, signature, exceptions);
        GeneratorAdapter code = new GeneratorAdapter(next, access, name, descriptor);
        return switch (name) {
            // The handler's own count lacks the converted channels, and includes the transport's descriptors.
            case "registeredChannels" ->
                beforeReturn(next, () -> {
                    code.pop();
                    code.loadThis();
                    code.invokeVirtual(owner, Method.getMethod("int getNumOfRegisteredChannels()"));
                });
            case "registeredChannelsIterator" ->
                beforeReturn(next, () -> {
                    // No local variable is needed again, so the first after "this" can hold the iterator.
                    next.visitVarInsn(Opcodes.ASTORE, 1);
                    Hook.CHANNELS.call(code, code::loadThis, () -> next.visitVarInsn(Opcodes.ALOAD, 1));
                    code.checkCast(code.getReturnType());
                });
            default -> next;
        };
    }

    private static MethodVisitor beforeReturn(MethodVisitor next, Runnable replaceResult) {
        return new MethodVisitor(Opcodes.ASM9, next) {
            @Override
            public void visitInsn(int opcode) {
                if (opcode == Opcodes.IRETURN || opcode == Opcodes.ARETURN) {
                    replaceResult.run();
                }
                super.visitInsn(opcode);
            }
        };
    }
}
