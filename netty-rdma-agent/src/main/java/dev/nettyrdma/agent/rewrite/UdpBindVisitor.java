package dev.nettyrdma.agent.rewrite;

import java.net.SocketAddress;
import org.jspecify.annotations.Nullable;
import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.Type;
import org.objectweb.asm.commons.GeneratorAdapter;

/** Tells the agent before a UDP socket is bound, so that a listener's discovery socket can make room for it. */
final class UdpBindVisitor extends ClassVisitor {
    private static final String PARAMETERS = "(" + Type.getDescriptor(SocketAddress.class) + ")";

    private final String method;

    UdpBindVisitor(ClassVisitor next, String method) {
        super(Opcodes.ASM9, next);
        this.method = method;
    }

    @Override
    public MethodVisitor visitMethod(
            int access, String name, String descriptor, @Nullable String signature, String @Nullable [] exceptions) {
        MethodVisitor next = super.visitMethod(access, name, descriptor, signature, exceptions);
        if (!name.equals(method) || !descriptor.startsWith(PARAMETERS) || (access & Opcodes.ACC_BRIDGE) != 0) {
            return next;
        }
        return new Prologue(next, new GeneratorAdapter(next, access, name, descriptor), (code, _) -> {
            Hook.BIND_UDP.call(code, () -> code.loadArg(0));
            code.pop();
        });
    }
}
